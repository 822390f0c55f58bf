// The operators that sample images and transform signals, against values that are written out or summed directly.
#include <complex>
#include <numbers>

#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;
using enum op::Interpolation;

TEST(Resample, WeightsTheNeighboursOfEachPosition) {
  const Tensor x = list({0, 16, 32, 0});
  const Tensor at = list({-3, 0.5, 1.5, 2.25, 9});
  EXPECT_TRUE(gives(op::resample(x, at, 0, {nearest}), {5}, {0, 0, 32, 32, 0}));
  EXPECT_TRUE(gives(op::resample(x, at, 0), {5}, {0, 8, 24, 24, 0}));
  // Halfway, a slope of -0.5 gives the weights -1, 9, 9 and -1 sixteenths.
  EXPECT_TRUE(gives(op::resample(x, list({0.5, 1.5}), 0, {cubic, -0.5}), {2}, {7, 27}));
  EXPECT_TRUE(gives(op::resample(x, list({1}), 0, {.widening = 2}), {1}, {16}));
  EXPECT_TRUE(gives(op::resample(x, list({0}), 0, {.widening = 2}), {1}, {4}));
  EXPECT_TRUE(gives(op::resample(x, list({0}), 0, {.widening = 2, .exclude_outside = true}), {1}, {16.0 / 3}));
  EXPECT_REFUSED(op::resample(x, at, 0, {.widening = 0.5}), here(), "the widening is 0.5");
  EXPECT_REFUSED(op::resample(list({}), at, 0), here(), "nothing to sample");
}

TEST(Resize, KeepsTheEdgesOrTheCornersInPlace) {
  const Tensor x = data({2, 2}, {0, 4, 8, 12});
  EXPECT_TRUE(gives(op::resize(x, {2, 4}), {2, 4}, {0, 1, 3, 4, 8, 9, 11, 12}));
  EXPECT_TRUE(gives(op::resize(x, {3, 3}, {.align_corners = true}), {3, 3}, {0, 2, 4, 4, 6, 8, 8, 10, 12}));
  EXPECT_TRUE(gives(op::resize(x, {1, 4}, {nearest}), {1, 4}, {8, 8, 12, 12}));
  EXPECT_TRUE(gives(op::resize(x, {0, 3}), {0, 3}, {}));
  EXPECT_REFUSED(op::resize(x, {4}), here(), "the shape has 1 axes");
}

TEST(Resize, FiltersWhatShrinksAtAnySize) {
  const Array values = array_of(f32, {4}, {7, 0, 0, 14});
  for (const Expr& n : {Expr(4), size_var("n")}) {
    const Tensor x = placeholder({n}, f32);
    EXPECT_TRUE(gives(op::resize(x, {n / 2}, {.antialias = true}), {2}, {3, 6}, {.inputs = {{x, values}}}));
  }
}

TEST(Resize, RoundsAndSaturatesIntegers) {
  EXPECT_TRUE(gives(op::resize(list({0, 3}, u8), {4}), {4}, {0, 1, 2, 3}));
  EXPECT_TRUE(gives(op::resize(list({0, 0, 255, 255}, u8), {7}, {cubic, true}), {7}, {0, 0, 0, 128, 255, 255, 255}));
}

TEST(GridSample, TakesCoordinatesInEachUnitAndBeyondEachBorder) {
  using enum op::GridUnits;
  using enum op::GridBorder;
  const Tensor line = data({1, 1, 3}, {2, 4, 8});
  const auto sampled = [&](double at, const op::GridSampleOptions& options) {
    return numbers(op::grid_sample(line, data({1, 1}, {at}), options))[0];
  };
  EXPECT_EQ(sampled(1, {.units = edges}), 4);
  EXPECT_EQ(sampled(1, {.units = centers}), 8);
  EXPECT_EQ(sampled(3.5, {linear, elements, zeros}), 0);
  EXPECT_EQ(sampled(3.5, {linear, elements, edge}), 8);
  EXPECT_EQ(sampled(3.5, {linear, elements, reflect}), 3);
  EXPECT_EQ(sampled(INFINITY, {linear, elements, zeros}), 0);
  EXPECT_REFUSED(op::grid_sample(line, ramp({1, 2})), here(), "the coordinates of a point");
}

TEST(GridSample, ListsTheLastAxisFirst) {
  const Tensor point = data({1, 3}, {0.25, 0.5, 1});
  EXPECT_TRUE(gives(op::grid_sample(ramp({1, 1, 2, 2, 2}), point, {.units = op::GridUnits::elements}), {1, 1}, {5.25}));
  EXPECT_TRUE(
      gives(op::grid_sample(ramp({1, 1, 3, 3, 3}), op::full({1, 3}, 0, f32), {.interpolation = cubic}), {1, 1}, {13}));
}

TEST(Dft, IsTheDirectSumAtEveryKindOfLength) {
  for (const int64_t n : {1, 7, 34, 67, 360}) {
    Numbers parts;
    for (int64_t k = 0; k < 2 * n; ++k) parts.push_back(double((k * k) % 11) - 5);
    const Tensor x = data({n, 2}, parts, f64);
    const Numbers found = numbers(op::dft(x));
    const Numbers back = numbers(op::dft(op::dft(x), 0, {.inverse = true}));
    for (int64_t k = 0; k < n; ++k) {
      std::complex<double> total;
      for (int64_t j = 0; j < n; ++j) {
        const double angle = -2 * std::numbers::pi * double(j * k % n) / double(n);
        total += std::complex(parts[2 * j], parts[(2 * j) + 1]) * std::polar(1.0, angle);
      }
      ASSERT_LT(std::abs(std::complex(found[2 * k], found[(2 * k) + 1]) - total), 1e-11) << k << " of " << n;
      ASSERT_LT(std::hypot(back[2 * k] - parts[2 * k], back[(2 * k) + 1] - parts[(2 * k) + 1]), 1e-13);
    }
  }
  EXPECT_REFUSED(op::dft(ramp({4, 3})), here(), "the last axis has extent 3");
  EXPECT_REFUSED(op::dft(ramp({4, 2}), 1), here(), "the last axis cannot be transformed");
}

}  // namespace
}  // namespace taut::test
