// The inline f32 functions, against libm's doubles.
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

struct Function {
  std::string name;
  Expr (*inlined)(const Operand&);
  double (*exact)(double);
  double max_ulp;
};

void PrintTo(const Function& function, std::ostream* out) { *out << function.name; }

// A million floats of every sign and exponent, and those that need care.
Array samples() {
  using ConstantInterval = std::numeric_limits<float>;
  constexpr int64_t count = 1 << 20;
  const Array array({count}, DType::f32);
  const std::span<float> values = array.values<float>();
  for (uint32_t i = 0; i < count; ++i) values[i] = std::bit_cast<float>(i * 4099);
  for (size_t i = 0; const float special :
                     {0.0F, 1.0F, 0.625F, 88.7228F, 88.7229F, 103.9F, ConstantInterval::denorm_min(),
                      ConstantInterval::min(), ConstantInterval::max(), 0x1p21F, 0x1.000002p21F,
                      // These lie very near to multiples of pi / 2.
                      0x1.921fb6p0F, 0x1.921fb6p1F, 0x1.2d97c8p2F, 0x1.f9cbe2p7F, 0x1.f9cbe2p8F, 0x1.47d0fep34F,
                      0x1.f37c8ap95F, 0x1.f37c8ap96F, ConstantInterval::infinity(), ConstantInterval::quiet_NaN()}) {
    values[i++] = special;
    values[i++] = -special;
  }
  return array;
}

// In units of the spacing of floats at the exact result. A wrong NaN, infinity or sign is infinitely far.
double ulp_error(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::signbit(actual) != std::signbit(exact)) return HUGE_VAL;
  if (std::isinf(rounded)) return actual == rounded ? 0 : HUGE_VAL;
  return std::abs(actual - exact) / std::ldexp(1, std::max(std::ilogb(exact), -126) - 23);
}

Kernel kernel_for(const Function& function, int64_t count, int64_t lanes, const BuildOptions& options) {
  const BufferRef in = buffer(DType::f32, count), out = buffer(DType::f32, count);
  const auto apply = [&](const Expr& i, const Expr& guard) {
    return store(at(out, i, guard), function.inlined(at(in, i, guard)));
  };
  return kernel_of({in}, {out}, vectorized(count, lanes, apply), options);
}

class Elementary : public ::testing::TestWithParam<Function> {};
INSTANTIATE_TEST_SUITE_P(
    , Elementary,
    ::testing::Values(Function{"exp", taut::exp, std::exp, 1.5}, Function{"log", taut::log, std::log, 1.5},
                      Function{"tanh", taut::tanh, std::tanh, 2}, Function{"erf", taut::erf, std::erf, 2},
                      Function{"sin", taut::sin, std::sin, 0.6}, Function{"cos", taut::cos, std::cos, 0.6},
                      Function{"sigmoid", taut::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 3}),
    ::testing::PrintToStringParamName());

TEST_P(Elementary, IsWithinItsBoundAndAlikeInScalarAndVectorCode) {
  const Array in = samples(), scalar(in.shape(), DType::f32), vector(in.shape(), DType::f32);
  const std::span<float> x = in.values<float>(), y = scalar.values<float>();
  for (const std::string& cpu : cpus_to_test()) {
    kernel_for(GetParam(), in.size(), 1, {.cpu = cpu})(in, scalar);
    kernel_for(GetParam(), in.size(), 24, {.cpu = cpu})(in, vector);
    EXPECT_EQ(first_difference(vector, scalar), std::nullopt);
    std::pair<double, float> worst{0, 0};
    for (size_t i = 0; i < x.size(); ++i) worst = std::max(worst, {ulp_error(y[i], GetParam().exact(x[i])), x[i]});
    EXPECT_LE(worst.first, GetParam().max_ulp) << "at " << worst.second << " on '" << cpu << "'";
  }
}

TEST_P(Elementary, CallsNoLibrary) {
  EXPECT_THAT(kernel_for(GetParam(), 64, 16, {}).llvm_ir(), Not(::testing::ContainsRegex("declare [^@]*@[^l]|@log")));
}

// Every pair of special values, and then random pairs whose powers cover the range of floats and a little more.
std::pair<Array, Array> bases_and_exponents() {
  constexpr int64_t count = 1 << 19;
  const Array bases({count}, DType::f32), exponents({count}, DType::f32);
  const std::span<float> x = bases.values<float>(), y = exponents.values<float>();
  std::mt19937 random(1);
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t near_one = 0x3f40'0000 + (random() % 0x80'0000);
    x[i] = std::bit_cast<float>(i % 3 == 0 ? near_one : static_cast<uint32_t>(random()));
    y[i] = static_cast<float>(((static_cast<double>(random()) * 0x1p-32 * 290) - 155) / std::log2(std::abs(x[i])));
    if (i % 2 == 0) y[i] = std::round(y[i]);
  }
  std::vector<float> special{0, 0x1p-149F,      0.5,         1 - 0x1p-24F, 1,     1.5,      2,
                             3, 0x1p23F - 0.5F, 0x1p24F - 1, 0x1p24F,      3e38F, INFINITY, NAN};
  for (size_t i = special.size(); i-- > 0;) special.push_back(-special[i]);
  for (size_t i = 0; i < special.size() * special.size(); ++i) {
    x[i] = special[i / special.size()];
    y[i] = special[i % special.size()];
  }
  return {bases, exponents};
}

TEST(Pow, IsWithinItsBoundAndAlikeInScalarAndVectorCode) {
  const auto [bases, exponents] = bases_and_exponents();
  const int64_t count = bases.size();
  const BufferRef base = buffer(DType::f32, count), exponent = buffer(DType::f32, count),
                  out = buffer(DType::f32, count);
  const auto apply = [&](const Expr& i, const Expr& guard) {
    return store(at(out, i, guard), pow(at(base, i, guard), at(exponent, i, guard)));
  };
  const Array scalar({count}, DType::f32), vector({count}, DType::f32);
  const std::span<float> x = bases.values<float>(), y = exponents.values<float>(), z = scalar.values<float>();
  for (const std::string& cpu : cpus_to_test()) {
    kernel_of({base, exponent}, {out}, vectorized(count, 1, apply), {.cpu = cpu})(bases, exponents, scalar);
    const Kernel kernel = kernel_of({base, exponent}, {out}, vectorized(count, 24, apply), {.cpu = cpu});
    kernel(bases, exponents, vector);
    EXPECT_THAT(kernel.llvm_ir(), Not(HasSubstr("pow")));
    EXPECT_EQ(first_difference(vector, scalar), std::nullopt);
    std::tuple<double, float, float> worst{0, 0, 0};
    for (int64_t i = 0; i < count; ++i) {
      worst = std::max(worst, {ulp_error(z[i], std::pow(double{x[i]}, double{y[i]})), x[i], y[i]});
    }
    EXPECT_LE(std::get<0>(worst), 0.6) << ::testing::PrintToString(worst) << " on '" << cpu << "'";
  }
}

TEST(Pow, WithASmallWholeExponentIsMultiplies) {
  const Array in = samples(), out(in.shape(), DType::f32);
  const std::span<float> x = in.values<float>(), y = out.values<float>();
  const Tensor base = placeholder({in.size()}, DType::f32, "x");
  for (const int n : {-2, -1, 1, 2, 3, 4}) {
    const Tensor power = op::pow(base, n);
    const Schedule s({power});
    EXPECT_THAT(printed(lower(s, {base, power})), Not(HasSubstr("pow(")));
    build(s, {base, power})(in, out);
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) worst = std::max(worst, ulp_error(y[i], std::pow(double{x[i]}, n)));
    EXPECT_LE(worst, 3) << n;
  }
}

TEST(Pow, ByAConstantTensorOfAnyFloatTypeIsMultiplies) {
  for (const DType type : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Tensor base = placeholder({3}, type, "x");
    const Tensor power = op::pow(base, constant(array_of(type, {1, 1}, {3})));
    const Schedule s({power});
    EXPECT_THAT(printed(lower(s, {base, power})), Not(HasSubstr("pow(")));
    EXPECT_THAT(result_of(s, {base, power}, {.inputs = {{base, vector_of(type, {-2, 0.5, 5})}}}),
                ElementsAre(-8, 0.125, 125));
  }
}

TEST(Pow, IsNotChangedByInliningItsExponent) {
  const Tensor base = placeholder({4096}, DType::f32, "x"), three = op::full({1}, 3, DType::f32);
  const Tensor power = compute({4096}, [&](Expr i) { return pow(base(i) * 1.1, three(0)); });
  const Schedule inlined({power});
  inlined[three].compute_inline();
  EXPECT_EQ(result_of(inlined, {base, power}), result_of(Schedule({power}), {base, power}));
}

}  // namespace
}  // namespace taut::test
