// Which kernels a Session compiles, keeps and drops.
#include <taut/session.h>

#include "tests/onnx/models.h"

namespace taut::test {
namespace {

using NamedArrays = std::map<std::string, Array>;
using testing::ElementsAre;

class Sessions : public WithFiles {
 protected:
  importer::Session open(const std::string& graph, int kept_kernels) const {
    return importer::Session(write_model(graph), {.kept_kernels = kept_kernels});
  }
  // 1, 2, ... count.
  static Array counting(int64_t count) {
    const Array array({count}, DType::i64);
    for (int64_t next = 1; int64_t& element : array.values<int64_t>()) element = next++;
    return array;
  }
};

TEST_F(Sessions, FurtherShapesShareOneKernel) {
  const importer::Session session = open("(int64[n] x) => (int64[n] y) { y = Mul(x, x) }", 2);
  for (const int64_t n : {1, 2}) {
    EXPECT_FALSE(session.is_compiled_for({{"x", counting(n)}}));
    session.compile({{"x", counting(n)}});
    EXPECT_TRUE(session.is_compiled_for({{"x", counting(n)}}));
  }
  EXPECT_THAT(numbers_of(session.run({{"x", counting(3)}})[0]), ElementsAre(1, 4, 9));
  EXPECT_TRUE(session.is_compiled_for({{"x", counting(4)}}));
  EXPECT_THAT(numbers_of(session.run({{"x", counting(4)}})[0]), ElementsAre(1, 4, 9, 16));
}

TEST_F(Sessions, FurtherValuesThatDecideAShapeShareOneKernel) {
  const importer::Session session = open("(int64[1] x, int64[1] n) => (int64[m] y) { y = Expand(x, n) }", 2);
  const Array n = counting(1);  // It is changed in place, which the session must notice.
  const NamedArrays inputs{{"x", counting(1)}, {"n", n}};
  for (const int64_t count : {2, 3, 2, 4}) {
    n.values<int64_t>()[0] = count;
    EXPECT_THAT(session.run(inputs)[0].shape(), ElementsAre(count));
  }
  n.values<int64_t>()[0] = 9;
  EXPECT_TRUE(session.is_compiled_for(inputs));
}

TEST_F(Sessions, GivesNewArraysForOutputsThatAreInputsOrOneAnother) {
  const Array x = counting(2);
  const std::vector<Array> outputs =
      open("(int64[2] x) => (int64[2] x, int64[2] y, int64[2] z) { y = Neg(x)  z = Identity(y) }", 1).run({{"x", x}});
  EXPECT_THAT(numbers_of(outputs[0]), ElementsAre(1, 2));
  EXPECT_THAT(numbers_of(outputs[2]), ElementsAre(-1, -2));
  EXPECT_NE(outputs[0].data(), x.data());
  EXPECT_NE(outputs[1].data(), outputs[2].data());
}

TEST_F(Sessions, WhatSymbolicSizesRefuseGetsItsOwnKernel) {
  const importer::Session session = open("(int64[n] a, int64[m] b) => (int64[k] y) { y = Add(a, b) }", 1);
  for (const int64_t n : {2, 3}) session.run({{"a", counting(n)}, {"b", counting(n)}});
  EXPECT_THAT(numbers_of(session.run({{"a", counting(1)}, {"b", counting(3)}})[0]), ElementsAre(2, 3, 4));
  EXPECT_REFUSED(session.run({{"a", counting(2)}, {"b", counting(3)}}), "Add node");
}

TEST_F(Sessions, AnInputWithADefaultMayBeGivenOrNot) {
  const importer::Session session = open("(int64[2] x, int64[2] w = {10, 20}) => (int64[2] y) { y = Add(x, w) }", 4);
  EXPECT_THAT(numbers_of(session.run({{"x", counting(2)}})[0]), ElementsAre(11, 22));
  EXPECT_THAT(numbers_of(session.run({{"x", counting(2)}, {"w", counting(2)}})[0]), ElementsAre(2, 4));
  EXPECT_REFUSED(session.run({{"w", counting(2)}}), "not given: x");
  EXPECT_REFUSED(importer::Session(session.model(), {.kept_kernels = 0}), "at least one kernel");
}

}  // namespace
}  // namespace taut::test
