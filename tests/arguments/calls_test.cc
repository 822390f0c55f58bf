// Plain numbers as arguments, and the shapes of outputs before a call.
#include <cmath>
#include <random>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;
using Shapes = std::vector<std::vector<int64_t>>;

// Gives what a kernel sees of a number.
class Echo {
 public:
  explicit Echo(DType type) : out_({}, type) {
    const Tensor x = placeholder({}, type, "x"), y = compute({}, [&] { return x(); }, "y");
    kernel_ = build(Schedule({y}), {x, y});
  }
  Array operator()(auto number) const {
    kernel_(number, out_);
    return out_;
  }

 private:
  Array out_;
  Kernel kernel_;
};

TEST(Number, ServesAnInputOfRankZeroInAnyPosition) {
  const Tensor x = placeholder({2}, f32, "x"), scale = placeholder({}, f32, "scale"),
               on = placeholder({}, boolean, "on");
  const Tensor y = compute({2}, [&](Expr i) { return select(on(), x(i) * scale(), 0); }, "y");
  const Kernel kernel = build(Schedule({y}), {scale, x, on, y});
  const Array in = vector_of(f32, {1, 2}), out({2}, f32);
  kernel(3, in, true, out);
  EXPECT_THAT(numbers_of(out), ElementsAre(3, 6));
  kernel(filled(f32, {}, 0.5), in, 1, out);
  EXPECT_THAT(numbers_of(out), ElementsAre(0.5, 1));
  EXPECT_REFUSED(kernel(3, 4, true, out), here(), "argument 2 (x) must be f32 (2), but is the number 4");
  EXPECT_REFUSED(kernel(3, in, 2, out), "argument 3 (on)", "its type holds");
  EXPECT_REFUSED(kernel(3, in, true, out, 5), "needs 4 arrays, but got 5");
}

TEST(Number, AnIntegerMustFitItsType) {
  const Echo narrow(i8), wide(i64), positive(u64);
  EXPECT_EQ(narrow(-128).values<int8_t>()[0], -128);
  EXPECT_EQ(narrow(127U).values<int8_t>()[0], 127);
  EXPECT_EQ(wide(INT64_MIN).values<int64_t>()[0], INT64_MIN);
  EXPECT_EQ(positive(UINT64_MAX).values<uint64_t>()[0], UINT64_MAX);
  EXPECT_REFUSED(narrow(128), "the number 128");
  EXPECT_REFUSED(narrow(-129), "the number -129");
  EXPECT_REFUSED(narrow(1.0), "pass an integer");
  EXPECT_REFUSED(wide(uint64_t{1} << 63), "pass an integer");
  EXPECT_REFUSED(positive(-1), "pass an integer");
}

TEST(Number, RoundsToAFloatAsACastDoes) {
  std::mt19937 random(3);
  std::vector<double> numbers{0, 65519.9, 65520, 1e39, -INFINITY, NAN, 1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 0x1p-25};
  for (int k = 0; k < 2000; ++k) {
    numbers.push_back(std::ldexp(static_cast<int>(random() % 16384) - 8192, static_cast<int>(random() % 200) - 150));
  }
  for (const DType type : {f16, bf16, f32, f64}) {
    const Echo echo(type);
    for (const double number : numbers) {
      ASSERT_EQ(first_difference(echo(number), filled(type, {}, number)), std::nullopt) << type << " " << number;
    }
  }
}

TEST(OutputShapes, FollowFromTheInputsWhereverTheOutputsStand) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor a = placeholder({n, 4}, f32, "A"), b = placeholder({m, 4}, f32, "B");
  const Tensor same = op::relu(a), joined = op::concat({a, b}), total = op::full({}, 1, f32), mixed = op::add(a, b);
  const Tensor halves = compute({3, (m + 1) / 2}, [](Expr i, Expr j) { return i + j; });
  const Kernel kernel = build(Schedule({same, joined, total, halves}), {same, a, joined, total, b, halves});
  EXPECT_EQ(kernel.output_shapes({{2, 4}, {5, 4}}), (Shapes{{2, 4}, {7, 4}, {}, {3, 3}}));
  EXPECT_EQ(kernel.output_shapes({{0, 4}, {0, 4}}), (Shapes{{0, 4}, {0, 4}, {}, {3, 0}}));
  EXPECT_REFUSED(kernel.output_shapes({{2, 4}}), here(), "2 inputs, but got 1");
  EXPECT_REFUSED(kernel.output_shapes({{2, 4}, {5, 3}}), here(), "(B) must be f32 (m, 4)");
  EXPECT_REFUSED(kernel.output_shapes({{-2, 4}, {5, 4}}), "negative");

  const Kernel adding = build(Schedule({mixed}), {a, b, mixed});
  EXPECT_EQ(adding.output_shapes({{3, 4}, {3, 4}}), (Shapes{{3, 4}}));
  // An operator checks its operands as it computes, so that is left to the call.
  const Array sums(adding.output_shapes({{3, 4}, {2, 4}})[0], f32);
  EXPECT_REFUSED(adding(Array({3, 4}, f32), Array({2, 4}, f32), sums), "do not broadcast");
}

TEST(OutputShapes, AreRefusedWhereSizesDisagreeOrNoInputDecidesThem) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor a = placeholder({n}, f32, "A"), b = placeholder({n}, f32, "B");
  const Tensor inner = compute({n - 2}, [&](Expr i) { return a(i) + b(i + 2); }, "inner");
  const Kernel kernel = build(Schedule({inner}), {a, b, inner});
  EXPECT_REFUSED(kernel.output_shapes({{3}, {4}}), "axis 0 of the array for B has extent 4");
  EXPECT_REFUSED(kernel.output_shapes({{1}, {1}}), "negative");
  const Tensor counted = compute({m}, [](Expr i) { return i; }, "counted");
  EXPECT_REFUSED(build(Schedule({counted}), {counted}).output_shapes({}), "(counted) does not follow", "allocate it");
}

TEST(Cpu, NativeIsThisOne) {
  const Tensor a = placeholder({64}, f32), b = op::exp(a);
  const Schedule s({b});
  s[b].vectorize(b.axis(0));
  EXPECT_EQ(build(s, {a, b}, {.cpu = "native"}).assembly(), build(s, {a, b}).assembly());
  EXPECT_EQ(find_target("native").caches.l2_bytes, find_target().caches.l2_bytes);
}

}  // namespace
}  // namespace taut::test
