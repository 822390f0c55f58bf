// The extents that operators compute: at the ends of i64, and at 0.
#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;

constexpr int64_t two_to(int power) { return int64_t{1} << power; }

// An input without elements, which gives a kernel any size for nothing.
struct Sized {
  Expr n = size_var("n");
  Tensor source = placeholder({n, 0}, u8, "source");

  Given at(int64_t size) const { return {{{source, Array({size, 0}, u8)}}}; }
};

// It has every extent in its shape checked, and is quick to compute.
Tensor last_of(const Tensor& x) { return op::slice(op::flatten(x), {{0, -1}}); }

TEST(Extents, ConstantsThatWouldWrapAreRefused) {
  const Tensor x = ramp({2, 3}), image = ramp({1, 1, 4});
  EXPECT_REFUSED(op::tile(x, {1, 6148914691236517206}), here(), "3 times 6148914691236517206 is beyond the limit");
  EXPECT_REFUSED(op::pad(x, {0, INT64_MAX}, {0, INT64_MAX}), here(), "9223372036854775807 is beyond the limit");
  EXPECT_REFUSED(op::pad(x, {0, INT64_MIN}, {0, INT64_MIN}), "beyond the limit");
  EXPECT_REFUSED(op::pad(x, {0, UINT64_MAX}, {0, 0}), "18446744073709551615 does not fit in i64");
  EXPECT_REFUSED(op::concat(std::vector(256, placeholder({two_to(56)}, u8))), "the sum 18446744073709551616");
  EXPECT_REFUSED(op::split(ramp({4}), {INT64_MAX, INT64_MAX, 6}), "beyond the limit");
  EXPECT_REFUSED(op::reshape(x, {6148914691236517206, 9}), "above the limit");
  EXPECT_REFUSED(op::reshape(x, {two_to(32), two_to(32), -1}), "reshape");
  EXPECT_REFUSED(op::max_pool(image, {two_to(62) + 1}, {.dilations = {4}}), "beyond the limit");
  EXPECT_REFUSED(op::average_pool(image, {two_to(62) + 1}, {.dilations = {4}, .padding = op::Padding::same_upper}),
                 "beyond the limit");
  EXPECT_REFUSED(op::conv(image, placeholder({1, 1, two_to(34) + 1}, f32), {.dilations = {two_to(30)}}), "beyond");
  EXPECT_REFUSED(op::conv(ramp({1, 4, 1}), ramp({0, 4, 1}), {.groups = two_to(62) + 1}), "beyond the limit");
  EXPECT_TRUE(gives(op::tile(ramp({0}), {INT64_MAX}), {0}, {}));
}

TEST(Extents, TheNumbersBesideASizeCannotWrapEither) {
  const Expr n = size_var("n");
  EXPECT_REFUSED(op::tile(placeholder({4 * n}, u8), {two_to(62)}), "beyond the limit");
  EXPECT_REFUSED(op::pad(placeholder({n}, u8), {INT64_MAX}, {INT64_MAX}), "beyond the limit");
  EXPECT_REFUSED(op::arange(-INT64_MAX, INT64_MAX, n), "spans more than i64 holds");
}

TEST(Extents, NumbersAreMultipliedAsI64) {
  EXPECT_EQ(op::tile(ramp({1}), {Expr(100'000) * 100'000}).shape()[0].as_int(), 10'000'000'000);
}

TEST(Extents, ARangeMaySpanAllOfI64) {
  const auto elements = [](int64_t begin, int64_t end, int64_t step) {
    const Array array = computed(op::arange(begin, end, step));
    return std::vector(array.values<int64_t>().begin(), array.values<int64_t>().end());
  };
  EXPECT_THAT(elements(-INT64_MAX, INT64_MAX, INT64_MAX), ElementsAre(-INT64_MAX, 0));
  EXPECT_THAT(elements(INT64_MIN, INT64_MAX, INT64_MAX), ElementsAre(INT64_MIN, -1, INT64_MAX - 1));
  EXPECT_THAT(elements(INT64_MAX, INT64_MIN, INT64_MIN), ElementsAre(INT64_MAX, -1));
  EXPECT_THAT(elements(INT64_MAX, INT64_MIN, 1), ElementsAre());
  EXPECT_REFUSED(op::arange(INT64_MIN, INT64_MAX), here(), "beyond the limit");
}

TEST(Extents, ASliceOfTheLongestAxisReachesItsEnd) {
  const Tensor x = op::arange(0, two_to(56));
  EXPECT_EQ(op::slice(x, {{0, 1, INT64_MAX}}).shape()[0].as_int(), two_to(56) - 1);
  EXPECT_EQ(op::slice(x, {{0, -1, INT64_MIN, -1}}).shape()[0].as_int(), two_to(56));
  EXPECT_THAT(numbers(op::slice(x, {{.step = two_to(55)}})), ElementsAre(0, 0x1p55));
  EXPECT_THAT(numbers(op::slice(x, {{.step = INT64_MAX}})), ElementsAre(0));
}

TEST(Extents, TheKernelRefusesSizesAtWhichAProductWouldWrap) {
  const Sized sized;
  const Expr& n = sized.n;
  const Tensor line = op::full({n}, 1, u8);
  for (const Tensor& result :
       {last_of(op::tile(line, {n})), last_of(op::tile(line, {two_to(32)})), last_of(op::broadcast_to(line, {n, n})),
        last_of(op::pad(line, {n * n}, {0})), last_of(op::arange(0, n * n))}) {
    EXPECT_EQ(numbers(result, sized.at(2)).size(), 1);
    EXPECT_REFUSED(numbers(op::reduce_sum(result), sized.at(two_to(32))), "limit") << graph::to_string({result});
  }
}

TEST(Extents, ASumThatWouldWrapIsTakenExactlyOrRefused) {
  const Sized sized;
  EXPECT_THAT(numbers(op::size(op::arange(-INT64_MAX, sized.n, INT64_MAX)), sized.at(2)), ElementsAre(2));
  EXPECT_REFUSED(numbers(op::size(op::arange(-INT64_MAX, sized.n)), sized.at(2)), "limit");
  EXPECT_REFUSED(numbers(op::size(op::full({sized.n + INT64_MAX}, 1, u8)), sized.at(2)), "limit");
}

TEST(Extents, TheSizeOfATensorThatIsNeverReadCannotWrap) {
  const Sized sized;
  const Tensor square = op::full({sized.n, sized.n}, 1, u8);
  for (const Tensor& result : {op::size(square), op::shape_of(op::flatten(square))}) {
    EXPECT_THAT(numbers(result, sized.at(3)), ElementsAre(9));
    EXPECT_REFUSED(numbers(result, sized.at(two_to(32))), "limit");
  }
}

// Operators whose result is empty if `none` is 0, although some of their other stages are not.
std::vector<Tensor> emptied_by(const Expr& none, const Expr& many) {
  const auto ones = [](const Shape& shape) { return op::full(shape, 1, f32); };
  const Tensor rows = ones({many, none}), channels = ones({many});
  return {op::softmax(rows),
          op::log_softmax(rows),
          op::layer_norm(rows, 1, 0),
          op::batch_norm(ones({none, many}), channels, channels, channels, channels),
          op::conv(ones({1, 1, many}), ones({none, 1, 3}), {.pad_before = {1}, .pad_after = {1}}),
          op::matmul(op::exp(ones({many, 1})), ones({1, none})),
          op::topk(channels, none).first,
          op::topk(channels, none).second,
          op::tile(op::softmax(ones({many, 2})), {1, none})};
}

// The elements that all the stages compute together.
int64_t work_of(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given) {
  const Kernel kernel = build(schedule, arguments, {.checked = true});
  kernel.run(arrays_for(arguments, given));
  int64_t total = 0;
  for (const StageProfile& stage : kernel.profile()) total += stage.evaluations;
  return total;
}

TEST(EmptyResults, NoStageComputesAnythingForOne) {
  const Tensor other = op::full({3}, 1, f32);
  for (const Tensor& empty : emptied_by(0, 1000)) {
    EXPECT_EQ(work_of(Schedule({empty, other}), {empty, other}, {}), 3) << empty.name();
  }
}

TEST(EmptyResults, NorWhereItIsASizeThatTurnsOutToBe0) {
  const Sized sized;
  for (const Tensor& empty : emptied_by(sized.n, 1000)) {
    EXPECT_EQ(work_of(Schedule({empty}), {sized.source, empty}, sized.at(0)), 0) << empty.name();
    EXPECT_GE(work_of(Schedule({empty}), {sized.source, empty}, sized.at(1)), 1000) << empty.name();
  }
}

TEST(EmptyResults, NorBesideAnOutputThatIsNotEmpty) {
  const Sized sized;
  const Tensor other = op::full({3}, 1, f32);
  for (const Tensor& empty : emptied_by(sized.n, 1000)) {
    Schedule s({empty, other});
    auto_schedule(s);
    EXPECT_EQ(work_of(s, {sized.source, empty, other}, sized.at(0)), 3) << empty.name();
  }
}

// A stage of 2^40 elements could not be allocated.
TEST(EmptyResults, TakeNoMemoryHoweverLongTheOtherAxesAre) {
  const Sized sized;
  for (const Expr& none : {Expr(0), sized.n}) {
    for (const Tensor& empty : emptied_by(none, two_to(40))) {
      Schedule s({empty});
      auto_schedule(s);
      const std::vector<Array> arrays = arrays_for({sized.source, empty}, sized.at(0));
      EXPECT_NO_THROW(build(s, {sized.source, empty}).run(arrays)) << empty.name();
    }
  }
}

}  // namespace
}  // namespace taut::test
