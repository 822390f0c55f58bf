// The inline f32 functions, against libm's doubles.
#include <bit>
#include <cmath>
#include <limits>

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
  for (size_t i = 0;
       const float special :
       {0.0F, 1.0F, 0.625F, 88.7228F, 88.7229F, 103.9F, ConstantInterval::denorm_min(), ConstantInterval::min(),
        ConstantInterval::max(), ConstantInterval::infinity(), ConstantInterval::quiet_NaN()}) {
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

}  // namespace
}  // namespace taut::test
