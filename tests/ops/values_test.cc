// Operators against values that are written out, or that come from the C++ library.
#include <cmath>
#include <sstream>

#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;
constexpr double inf = INFINITY, not_a_number = NAN;

TEST(Elementwise, ShapesBroadcastAndNumbersTakeTheTensorsType) {
  EXPECT_TRUE(gives(op::add(data({2, 1}, {10, 20}), list({1, 2, 3})), {2, 3}, {11, 12, 13, 21, 22, 23}));
  EXPECT_TRUE(gives(op::subtract(1, list({3, -1}, i8)), {2}, {-2, 2}));
  EXPECT_TRUE(gives(op::multiply(ramp({0, 1}), list({1, 2})), {0, 2}, {}));
  EXPECT_EQ(op::multiply(list({1}, f16), 0.5).dtype(), f16);
  EXPECT_EQ(op::add(list({1}, u8), list({1}, i32)).dtype(), i32);
  EXPECT_REFUSED(op::add(ramp({2}), ramp({3})), here(), "add: the shapes do not broadcast", "2 and 3");
  EXPECT_REFUSED(op::add(ramp({2}), list({1}, i32)), here(), "f32 and i32 do not mix");
  EXPECT_REFUSED(op::add(list({1}, u8), 300), here(), "300");
  EXPECT_REFUSED(op::add(list({1}, i32), 0.5), here());
  EXPECT_REFUSED(op::exp(list({1}, i32)), here(), "must hold floats");
  EXPECT_REFUSED(op::relu(Tensor()), here(), "null");
}

TEST(Elementwise, DivisionRoundsDownOrTowardZero) {
  for (const DType type : {i32, f32}) {
    const Tensor a = list({7, -7, 7, -7, 6}, type), b = list({2, 2, -2, -2, -3}, type);
    EXPECT_THAT(numbers(op::divide(a, b)),
                (type == i32 ? Numbers{3, -4, -4, 3, -2} : Numbers{3.5, -3.5, -3.5, 3.5, -2}));
    EXPECT_THAT(numbers(op::mod(a, b)), ElementsAre(1, 1, -1, -1, 0));
    EXPECT_THAT(numbers(op::truncated_divide(a, b)), ElementsAre(3, -3, -3, 3, -2));
    EXPECT_THAT(numbers(op::truncated_mod(a, b)), ElementsAre(1, -1, 1, -1, 0));
  }
  EXPECT_THAT(numbers(op::truncated_mod(list({200}, u8), 7)), ElementsAre(4));
}

TEST(Elementwise, ComparisonsLogicAndChoices) {
  const Tensor a = list({1, 2, 3}), p = list({0, 0, 1, 1}, boolean), q = list({0, 1, 0, 1}, boolean);
  const Tensor all = op::concat({op::equal(a, 2), op::not_equal(a, 2), op::less(a, 2), op::less_equal(a, 2),
                                 op::greater(a, 2), op::greater_equal(a, 2)});
  EXPECT_THAT(numbers(all), (Numbers{0, 1, 0, 1, 0, 1, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1, 1}));
  EXPECT_THAT(numbers(op::concat({op::logical_and(p, q), op::logical_or(p, q), op::logical_not(p)})),
              (Numbers{0, 0, 0, 1, 0, 1, 1, 1, 1, 1, 0, 0}));
  EXPECT_THAT(numbers(op::where(q, list({1, 2, 3, 4}), -1)), ElementsAre(-1, 2, -1, 4));
  EXPECT_THAT(numbers(op::concat({op::minimum(a, 2), op::maximum(a, 2), op::clip(a, 1.5, 2.5)})),
              (Numbers{1, 2, 2, 2, 2, 3, 1.5, 2, 2.5}));
}

TEST(Elementwise, FunctionsAgreeWithTheCLibrary) {
  const auto expect = [](Tensor (*op)(const Tensor&, Location), double (*function)(double), Numbers x) {
    const Tensor result = op(list(x), Location::current());
    std::ranges::transform(x, x.begin(), function);
    EXPECT_TRUE(gives(result, {std::ssize(x)}, x, {.tolerance = 1e-6})) << result.name();
  };
  const Numbers any{-2.5, -0.25, 0, 0.5, 1.5, 3};
  expect(op::exp, std::exp, any);
  expect(op::log, std::log, {0.25, 1, 9});
  expect(op::sqrt, std::sqrt, {0.25, 2, 9});
  expect(op::sin, std::sin, any);
  expect(op::cos, std::cos, any);
  expect(op::tanh, std::tanh, any);
  expect(op::erf, std::erf, any);
  expect(op::floor, std::floor, any);
  expect(op::ceil, std::ceil, any);
  expect(op::round, std::nearbyint, any);
  expect(op::abs, std::fabs, any);
  expect(op::negative, [](double x) { return -x; }, any);
  expect(op::relu, [](double x) { return x > 0 ? x : 0; }, any);
  expect(op::sigmoid, [](double x) { return (1 + std::tanh(x / 2)) / 2; }, any);
  expect(op::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, any);
  EXPECT_TRUE(gives(op::pow(list({2, 9}), list({3, 0.5})), {2}, {8, 3}, {.tolerance = 1e-6}));
  EXPECT_THAT(numbers(op::leaky_relu(list({-4, 4}), 0.25)), ElementsAre(-1, 4));
}

TEST(Elementwise, CastsSaturateOrWrapUnlessTheyAreChecked) {
  EXPECT_THAT(numbers(op::cast(list({-1.75, 300, not_a_number}), i8)), ElementsAre(-1, 127, 0));
  EXPECT_THAT(numbers(op::cast(list({257, -1}, i32), u8)), ElementsAre(1, 255));
  EXPECT_THAT(numbers(op::checked_cast(list({-128, 127}, i64), i8)), ElementsAre(-128, 127));
  EXPECT_REFUSED(numbers(op::checked_cast(list({5, -1}, i32), u64)), "(1) is -1, which does not fit in u64");
  EXPECT_REFUSED(numbers(op::checked_cast(list({0x1p63}, u64), i64)), "is 9223372036854775808");
  EXPECT_REFUSED(numbers(op::declare_range(list({0, 10}, u8), 0, 9)), here(), "(1) is 10, outside its declared range");
}

TEST(Shapes, RearrangementsMoveEachElementToItsPlace) {
  const Tensor x = ramp({2, 1, 3});
  const Numbers same{0, 1, 2, 3, 4, 5};
  EXPECT_TRUE(gives(op::reshape(x, {-1, 2}), {3, 2}, same));
  EXPECT_TRUE(gives(op::flatten(x), {6}, same));
  EXPECT_TRUE(gives(op::batch_flatten(x), {2, 3}, same));
  EXPECT_TRUE(gives(op::batch_flatten(x, 3), {6, 1}, same));
  EXPECT_TRUE(gives(op::squeeze(x), {2, 3}, same));
  EXPECT_TRUE(gives(op::expand_dims(x, {-1, 0}), {1, 2, 1, 3, 1}, same));
  EXPECT_TRUE(gives(op::transpose(x), {3, 1, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(gives(op::transpose(ramp({2, 2, 2}), {-1, 0, 1}), {2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  EXPECT_TRUE(gives(op::broadcast_to(ramp({2, 1}), {2, 2, 2}), {2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_TRUE(gives(op::tile(ramp({2, 2}), {1, 2}), {2, 4}, {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_TRUE(gives(op::reshape(ramp({0, 3}), {3, 0}), {3, 0}, {}));
  EXPECT_REFUSED(op::reshape(x, {4, -1}), here(), "6 elements do not fill the shape (4, -1)");
  EXPECT_REFUSED(op::reshape(x, {-1, -1}), "could stand for any extent");
  EXPECT_REFUSED(op::squeeze(x, {0}), "axis 0 has extent 2");
  EXPECT_REFUSED(op::transpose(x, {0, 1, -2}), "axis 1 is named twice");
  EXPECT_REFUSED(op::expand_dims(x, {4}), "there is no axis 4", "from -4 to 3");
  EXPECT_REFUSED(op::tile(ramp({0}), {-1}), here(), "negative");
}

TEST(Shapes, ConcatAndSplit) {
  EXPECT_TRUE(gives(op::concat({ramp({2, 1}), ramp({2, 0}), ramp({2, 2}, 5)}, -1), {2, 3}, {0, 5, 6, 1, 7, 8}));
  const std::vector<Tensor> parts = op::split(ramp({2, 3}), {1, 2}, -1);
  EXPECT_TRUE(gives(parts[0], {2, 1}, {0, 3}));
  EXPECT_TRUE(gives(parts[1], {2, 2}, {1, 2, 4, 5}));
  EXPECT_REFUSED(op::concat({ramp({2, 1}), ramp({3, 1})}, 1), "extents of axis 0 are 2 and 3");
  EXPECT_REFUSED(op::split(ramp({4}), {1, 2}), "3 and 4");
}

TEST(Shapes, SlicesAreThoseOfPythonForConstantAndSymbolicSizes) {
  for (const Expr& extent : {Expr(5), size_var("n")}) {
    const Tensor x = placeholder({extent}, i32);
    const auto sliced = [&](op::Slice slice) { return numbers(op::slice(x, {slice}), {{{x, counting(i32, {5})}}}); };
    EXPECT_THAT(sliced({0, 1, -1}), ElementsAre(1, 2, 3));
    EXPECT_THAT(sliced({0, -100, INT64_MAX, 2}), ElementsAre(0, 2, 4));
    EXPECT_THAT(sliced({.step = -1}), ElementsAre(4, 3, 2, 1, 0));
    EXPECT_THAT(sliced({-1, 100, INT64_MIN, -3}), ElementsAre(4, 1));
    EXPECT_THAT(sliced({0, 3, 1}), ElementsAre());
  }
}

TEST(Shapes, PaddingInEachMode) {
  const Tensor x = list({1, 2, 3});
  EXPECT_THAT(numbers(op::pad(x, {2}, {1}, {.value = 9})), ElementsAre(9, 9, 1, 2, 3, 9));
  EXPECT_THAT(numbers(op::pad(x, {-1}, {1})), ElementsAre(2, 3, 0));
  EXPECT_THAT(numbers(op::pad(x, {2}, {1}, {op::PadMode::edge})), ElementsAre(1, 1, 1, 2, 3, 3));
  EXPECT_THAT(numbers(op::pad(x, {4}, {3}, {op::PadMode::reflect})), ElementsAre(1, 2, 3, 2, 1, 2, 3, 2, 1, 2));
  EXPECT_THAT(numbers(op::pad(x, {4}, {1}, {op::PadMode::wrap})), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1));
  EXPECT_THAT(numbers(op::pad(list({7}), {1}, {1}, {op::PadMode::reflect})), ElementsAre(7, 7, 7));
}

TEST(Shapes, RangesAndConstants) {
  EXPECT_THAT(numbers(op::arange(5, -2, -3)), ElementsAre(5, 2, -1));
  EXPECT_THAT(numbers(op::arange(1, 2, 0.375, f32)), ElementsAre(1, 1.375, 1.75));
  EXPECT_THAT(numbers(op::arange(3, 1)), ElementsAre());
  EXPECT_TRUE(gives(op::full({2}, 1.5, f16), {2}, {1.5, 1.5}));
  EXPECT_REFUSED(op::arange(0, 3, 0), here(), "the step is 0");
}

TEST(Shapes, SizeAndShapeNeverReadTheData) {
  const Tensor fixed = placeholder({2, 3, 4}, f32);
  EXPECT_TRUE(gives(op::size(fixed), {}, {24}));
  EXPECT_TRUE(gives(op::shape_of(fixed), {3}, {2, 3, 4}));
  EXPECT_TRUE(gives(op::size(placeholder({}, f32)), {}, {1}));
  EXPECT_TRUE(gives(op::shape_of(placeholder({}, f32)), {0}, {}));
  EXPECT_EQ(graph::value_range(op::size(fixed)).min.as_int(), 24);

  const Tensor x = placeholder({size_var("n"), 3}, i32, "x");
  const Tensor failing = op::declare_range(x, 100, 101);
  const Given given{{{x, counting(i32, {5, 3})}}};
  EXPECT_TRUE(gives(op::size(failing), {}, {15}, given));
  EXPECT_TRUE(gives(op::shape_of(failing), {2}, {5, 3}, given));
}

TEST(SymbolicSizes, FlowThroughOperators) {
  const Tensor x = placeholder({size_var("n"), size_var("m")}, f32, "x");
  const Given given{{{x, counting(f32, {2, 3})}}};
  EXPECT_TRUE(gives(op::flatten(op::transpose(x)), {6}, {0, 3, 1, 4, 2, 5}, given));
  EXPECT_TRUE(gives(op::reshape(x, {-1, 2}), {3, 2}, {0, 1, 2, 3, 4, 5}, given));
  EXPECT_TRUE(
      gives(op::concat({x, op::reduce_mean(x, {0}, {true})}), {3, 3}, {0, 1, 2, 3, 4, 5, 1.5, 2.5, 3.5}, given));
  EXPECT_TRUE(gives(op::matmul(x, op::transpose(x)), {2, 2}, {5, 14, 14, 50}, given));
  EXPECT_TRUE(gives(op::add(op::argmax(x, 1), op::arange(0, x.shape()[0])), {2}, {2, 3}, given));
  EXPECT_TRUE(gives(op::pad(x, {0, 1}, {0, 0}, {op::PadMode::reflect}), {2, 4}, {1, 0, 1, 2, 4, 3, 4, 5}, given));
  EXPECT_TRUE(gives(op::max_pool(op::expand_dims(x, {0}), {2}), {1, 2, 2}, {1, 2, 4, 5}, given));
  EXPECT_TRUE(gives(op::topk(x, 1).first, {2, 1}, {2, 5}, given));
}

TEST(SymbolicSizes, AReshapeDividesOnlyTheAxesThatItChanges) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor x = placeholder({n, m, 6}, f32, "x"), y = op::reshape(x, {n, m, 2, 3});
  const Tensor back = op::reshape(op::reshape(y, {n * m, 2, 3}), {n, m, 6});
  const Numbers in_order = numbers(op::arange(0, 36));
  EXPECT_TRUE(gives(back, {2, 3, 6}, in_order, {{{x, counting(f32, {2, 3, 6})}}}));
  std::ostringstream loops;
  loops << lower(Schedule({y}), {x, y});
  EXPECT_THAT(loops.str(), Not(HasSubstr(" / ")));
}

TEST(SymbolicSizes, WhatCannotBeCheckedEarlyTheKernelChecks) {
  const Tensor x = placeholder({size_var("n")}, f32), y = placeholder({size_var("m")}, f32);
  const auto sizes = [&](int64_t n, int64_t m) { return Given{{{x, counting(f32, {n})}, {y, counting(f32, {m})}}}; };
  EXPECT_THAT(numbers(op::add(x, y), sizes(2, 2)), ElementsAre(0, 2));
  EXPECT_REFUSED(numbers(op::add(x, y), sizes(2, 3)), here(), "add: the shapes do not broadcast", "2 and 3");
  EXPECT_REFUSED(numbers(op::reshape(x, {-1, 2}), sizes(3, 1)), "3 elements do not fill");
  EXPECT_REFUSED(numbers(op::matmul(x, y), sizes(2, 3)), "the inner extents are 2 and 3");
  EXPECT_REFUSED(numbers(op::matmul(x, y), sizes(0, 3)), "the inner extents are 0 and 3");
  EXPECT_REFUSED(numbers(op::argmax(x, 0), sizes(0, 1)), "axis 0 is empty");
  EXPECT_REFUSED(numbers(op::topk(x, 3).second, sizes(2, 1)), "k is 3");
}

TEST(Reductions, OverAnyAxes) {
  const Tensor x = ramp({2, 3}, 1);
  EXPECT_TRUE(gives(op::reduce_sum(x), {}, {21}));
  EXPECT_TRUE(gives(op::reduce_sum(x, {0}), {3}, {5, 7, 9}));
  EXPECT_TRUE(gives(op::reduce_prod(x, {-1}, {.keep_dims = true}), {2, 1}, {6, 120}));
  EXPECT_TRUE(gives(op::reduce_mean(x, {1}), {2}, {2, 5}));
  EXPECT_TRUE(gives(op::reduce_max(ramp({2, 2, 2}), {0, 2}), {2}, {5, 7}));
  EXPECT_TRUE(gives(op::reduce_min(x, {1}), {2}, {1, 4}));
  EXPECT_TRUE(gives(op::reduce_sum(data({}, {4})), {}, {4}));
  EXPECT_TRUE(gives(op::reduce_max(ramp({2, 0}), {1}), {2}, {-inf, -inf}));
  EXPECT_TRUE(gives(op::reduce_mean(op::full({5120}, 100, f16)), {}, {100}));
}

TEST(Reductions, ArgminAndArgmaxPickNaNAndThenTheFirstOrLastOfEquals) {
  const Tensor x = data({4, 3}, {2, 1, 1, 3, not_a_number, not_a_number, inf, inf, inf, 0, 5, 5});
  EXPECT_THAT(numbers(op::argmin(x, 1)), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(numbers(op::argmax(x, -1)), ElementsAre(0, 1, 0, 1));
  EXPECT_TRUE(gives(op::argmin(x, 1, {true, op::Ties::last, u8}), {4, 1}, {2, 2, 2, 0}));
  EXPECT_REFUSED(op::argmin(ramp({0}), 0), "axis 0 is empty");
  EXPECT_REFUSED(op::argmax(ramp({200}), 0, {.index_type = i8}), "too long for i8");
}

TEST(Reductions, TopkIsStableAndPutsNaNOnTop) {
  const auto [values, indices] = op::topk(list({1, 7, not_a_number, 7, -inf}), 4);
  EXPECT_TRUE(gives(values, {4}, {not_a_number, 7, 7, 1}));
  EXPECT_THAT(numbers(indices), ElementsAre(2, 1, 3, 0));
  const Tensor x = data({3, 2}, {5, -1, 3, 4, 3, 0}, i8);
  EXPECT_TRUE(gives(op::topk(x, 2, 0, {op::Order::ascending}).second, {2, 2}, {1, 0, 2, 2}));
  EXPECT_TRUE(gives(op::topk(x, 0).first, {3, 0}, {}));
  EXPECT_REFUSED(op::topk(x, 3), here(), "k is 3, but the axis has extent 2");
}

TEST(Layers, MatmulFollowsNumPy) {
  const Tensor a = ramp({2, 3}, 1), v = list({1, 0, -2});
  EXPECT_TRUE(gives(op::matmul(a, ramp({3, 2}, 7)), {2, 2}, {58, 64, 139, 154}));
  EXPECT_TRUE(gives(op::matmul(a, v), {2}, {-5, -8}));
  EXPECT_TRUE(gives(op::matmul(v, ramp({2, 3, 1})), {2, 1}, {-4, -7}));
  EXPECT_TRUE(gives(op::matmul(v, v), {}, {5}));
  EXPECT_TRUE(gives(op::matmul(ramp({2, 1, 1, 2}), ramp({3, 2, 1})), {2, 3, 1, 1}, {1, 3, 5, 3, 13, 23}));
  EXPECT_REFUSED(op::matmul(a, a), here(), "the inner extents are 3 and 2");
}

// Each pixel is thrown at every result that it reaches, which is not how the operator goes about it.
TEST(Layers, ConvolutionWithGroupsStridesDilationsAndPadding) {
  const Array image = random_array(f32, {1, 4, 7, 6}, 1), weights = random_array(f32, {6, 2, 3, 2}, 2);
  Numbers expected(6 * 4 * 5);
  for (int p = 0; p < image.size(); ++p) {
    for (int w = 0; w < weights.size(); ++w) {
      const int channel = p / 42, filter = w / 12;
      const int twice_y = (p / 6 % 7) + 2 - (w / 2 % 3), x = (p % 6) - (2 * (w % 2));
      if (channel != (filter / 3 * 2) + (w / 6 % 2) || twice_y % 2 != 0 || twice_y / 2 > 3 || x < 0 || x > 4) continue;
      expected[(filter * 20) + (twice_y / 2 * 5) + x] += image.values<float>()[p] * weights.values<float>()[w];
    }
  }
  const op::ConvOptions options{{2, 1}, {1, 2}, {2, 0}, {0, 1}, op::Padding::given, 2};
  EXPECT_TRUE(gives(op::conv(constant(image), constant(weights), options), {1, 6, 4, 5}, expected));
}

TEST(Layers, ConvolutionInOneAndThreeDimensions) {
  const Tensor line = ramp({1, 1, 4}, 1), taps = data({1, 1, 2}, {1, 10});
  EXPECT_THAT(numbers(op::conv(line, taps)), ElementsAre(21, 32, 43));
  EXPECT_THAT(numbers(op::conv(line, taps, {.padding = op::Padding::same_upper})), ElementsAre(21, 32, 43, 4));
  EXPECT_THAT(numbers(op::conv(line, taps, {.padding = op::Padding::same_lower})), ElementsAre(10, 21, 32, 43));
  EXPECT_TRUE(gives(op::conv(ramp({1, 1, 3, 2, 2}), op::full({1, 1, 2, 2, 2}, 1, f32)), {1, 1, 2, 1, 1}, {28, 60}));
  EXPECT_REFUSED(op::conv(line, ramp({1, 1, 5})), here(), "does not fit");
  EXPECT_REFUSED(op::conv(line, ramp({1, 2, 1})), "channels");
  EXPECT_REFUSED(op::conv(line, taps, {.strides = {0}}), "`strides` is (0)");
}

// Each pixel is thrown through the window, where the operator gathers.
TEST(Layers, TransposedConvolutionWithGroupsStridesDilationsAndPadding) {
  const Array image = random_array(f32, {1, 4, 3, 5}, 1), weights = random_array(f32, {4, 3, 3, 2}, 2);
  for (const auto& [stride, dilation] : {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 3}, {4, 2}}) {
    const int height = (2 * stride) + (2 * dilation) + 1, width = 13;
    Numbers expected(size_t{6} * height * width);
    for (int p = 0; p < image.size(); ++p) {
      for (int w = p / 15 * 18; w < ((p / 15) + 1) * 18; ++w) {
        const int filter = (p / 30 * 3) + (w / 6 % 3);
        const int y = (p / 5 % 3 * stride) + (w / 2 % 3 * dilation) - 1, x = (p % 5 * 3) + (w % 2);
        if (y < 0 || x >= width) continue;
        expected[(((filter * height) + y) * width) + x] += image.values<float>()[p] * weights.values<float>()[w];
      }
    }
    const op::ConvTransposeOptions options{{stride, 3}, {dilation, 1}, {1, 0}, {0, 1}, {1, 0}, 2};
    EXPECT_TRUE(gives(op::conv_transpose(constant(image), constant(weights), options), {1, 6, height, width}, expected))
        << "stride " << stride << ", dilation " << dilation;
  }
  const Tensor line = ramp({1, 1, 2}, 1), taps = data({1, 1, 2}, {1, 10});
  EXPECT_THAT(numbers(op::conv_transpose(line, taps)), ElementsAre(1, 12, 20));
  EXPECT_REFUSED(op::conv_transpose(line, ramp({2, 1, 1})), here(), "channels");
  EXPECT_REFUSED(op::conv_transpose(line, ramp({1, 1})), "the image has 3 axes, and the weights 2");
  EXPECT_REFUSED(op::conv_transpose(line, taps, {.pad_before = {4}}), "takes 4 from an axis of 3");
  EXPECT_REFUSED(op::conv_transpose(line, taps, {.output_padding = {-1}}), "`output_padding` is (-1)");
}

TEST(Layers, ArgmaxPoolPicksTheFirstPeakOrNaNAndNeverThePadding) {
  const Tensor image = data({1, 1, 2, 5}, {-inf, 1, 7, 2, 0, -inf, 7, 3, 9, not_a_number});
  EXPECT_TRUE(
      gives(op::argmax_pool(image, {2, 2}, {.strides = {2, 2}, .pad_before = {0, 1}}), {1, 1, 1, 3}, {0, 2, 9}));
  EXPECT_THAT(numbers(op::argmax_pool(ramp({1, 1, 2}), {1}, {.pad_after = {1}})), ElementsAre(0, 1, -1));
}

TEST(Layers, PoolingLeavesPaddingOutUnlessItIsCounted) {
  const Tensor line = data({1, 1, 5}, {-3, -9, -6, -12, -1});
  EXPECT_TRUE(gives(op::max_pool(ramp({1, 1, 4, 4}), {2, 2}, {.strides = {2, 2}}), {1, 1, 2, 2}, {5, 7, 13, 15}));
  EXPECT_THAT(numbers(op::max_pool(line, {2}, {.strides = {2}, .pad_before = {1}})), ElementsAre(-3, -6, -1));
  EXPECT_THAT(numbers(op::max_pool(line, {2}, {.dilations = {2}})), ElementsAre(-3, -9, -1));
  EXPECT_THAT(numbers(op::average_pool(line, {3}, {.pad_before = {1}, .pad_after = {1}, .count_padding = false}))[0],
              -6);
  EXPECT_THAT(numbers(op::average_pool(line, {3}, {.pad_before = {1}, .count_padding = true}))[0], -4);
  EXPECT_THAT(numbers(op::average_pool(line, {2}, {.strides = {2}, .partial_windows = true, .count_padding = true})),
              ElementsAre(-6, -9, -1));
}

TEST(Layers, SoftmaxDoesNotOverflow) {
  const Tensor x = data({2, 2}, {1000, 1000 + std::log(3.0), 0, -inf}, f64);
  const Given close{.tolerance = 1e-9};
  EXPECT_TRUE(gives(op::softmax(x), {2, 2}, {0.25, 0.75, 1, 0}, close));
  EXPECT_TRUE(gives(op::log_softmax(x), {2, 2}, {std::log(0.25), std::log(0.75), 0, -inf}, close));
  EXPECT_TRUE(gives(op::softmax(data({2, 2}, {4, 0, 4, -200}, f16), 0), {2, 2}, {0.5, 1, 0.5, 0}));
}

TEST(Layers, Normalization) {
  const Tensor x = data({2, 2}, {1, 7, 10004, 9998});  // Each row has the variance 9.
  const Given close{.tolerance = 1e-6};
  EXPECT_TRUE(gives(op::layer_norm(x, list({5, 10}), 1, {.epsilon = 16}), {2, 2}, {-2, 7, 4, -5}, close));
  EXPECT_TRUE(gives(op::layer_norm(data({2, 2}, {0, 0, 4, 4}), 1, 0, {0, 0}), {2, 2}, {-1, -1, 1, 1}, close));
  const Tensor y = op::batch_norm(ramp({1, 2, 2}), list({2, 6}), list({0, 10}), list({1, 2}), list({3, 8}), {1, 1});
  EXPECT_TRUE(gives(y, {1, 2, 2}, {-1, 0, 10, 12}, close));
}

TEST(Layers, QuantizingRoundsTiesToEvenAndSaturates) {
  EXPECT_THAT(numbers(op::quantize(list({1, 3, -5, 1000, -1000}), 2, 1, i8)), ElementsAre(1, 3, -1, 127, -128));
  const Tensor scales = list({1, 0.5}), zeros = list({0, 128}, u8);
  EXPECT_THAT(numbers(op::quantize(ramp({2, 2}), scales, zeros, u8)), ElementsAre(0, 130, 2, 134));
  EXPECT_THAT(numbers(op::dequantize(data({2, 2}, {1, 2, 0, 255}, u8), scales, zeros, {0})),
              ElementsAre(1, 2, -64, 63.5));
}

}  // namespace
}  // namespace taut::test
