// The operators that are formulas of others, against the C++ library.
#include <cmath>
#include <limits>

#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;

// Both signs of the special values, of every tenth of a binade that f32 has, and of the neighbours of 1.
Numbers hard_arguments() {
  Numbers all{0, INFINITY, NAN, 89};
  for (int tenths = -1200; tenths < 1270; ++tenths) all.push_back(static_cast<float>(std::exp2(tenths / 10.0)));
  for (int bit = 1; bit < 24; ++bit) all.insert(all.end(), {1 - std::exp2(-bit), 1 + std::exp2(-bit)});
  for (const double positive : Numbers(all)) all.push_back(-positive);
  return all;
}

template <class Float>
bool is_within_8_ulp(double got, long double exact) {
  const auto wanted = static_cast<Float>(exact);
  if (std::isnan(wanted)) return std::isnan(got);
  if (std::isinf(wanted) || wanted == 0) return got == wanted && std::signbit(got) == std::signbit(wanted);
  return std::abs(got - exact) <= std::ldexp(8 * std::numeric_limits<Float>::epsilon(), std::ilogb(wanted));
}

bool is_close(DType type, double got, long double exact) {
  return type == f32 ? is_within_8_ulp<float>(got, exact) : is_within_8_ulp<double>(got, exact);
}

TEST(Functions, KeepTheirDigitsOverTheWholeRange) {
  struct Pair {
    Tensor (*op)(const Tensor&, Location);
    long double (*exact)(long double);
  };
  const Numbers x = hard_arguments();
  for (const auto& [op, exact] : std::initializer_list<Pair>{{op::expm1, expm1l},
                                                             {op::log1p, log1pl},
                                                             {op::tan, tanl},
                                                             {op::sinh, sinhl},
                                                             {op::cosh, coshl},
                                                             {op::asin, asinl},
                                                             {op::acos, acosl},
                                                             {op::atan, atanl},
                                                             {op::asinh, asinhl},
                                                             {op::acosh, acoshl},
                                                             {op::atanh, atanhl}}) {
    for (const DType type : {f32, f64}) {
      const Tensor result = op(list(x, type), Location::current());
      const Numbers got = numbers(result);
      size_t k = 0;
      while (k < x.size() && is_close(type, got[k], exact(x[k]))) ++k;
      EXPECT_EQ(k, x.size()) << result.name() << "(" << x[k] << ") in " << type << " is " << got[k];
    }
  }
  EXPECT_TRUE(gives(op::atan(list({1}, f16)), {1}, {0.78515625}));
  EXPECT_REFUSED(op::expm1(list({1}, i32)), here(), "must hold floats");
}

TEST(Functions, Atan2KnowsEachQuadrantAndTheSignsOfZeros) {
  const Numbers sides{-INFINITY, -3, -1, -0.25, -0.0, 0, 0.25, 1, 3, INFINITY, NAN};
  const int64_t n = std::ssize(sides);
  for (const DType type : {f32, f64}) {
    const Numbers got = numbers(op::atan2(data({n, 1}, sides, type), list(sides, type)));
    for (int64_t k = 0; k < n * n; ++k) {
      EXPECT_TRUE(is_close(type, got[k], atan2l(sides[k / n], sides[k % n]))) << sides[k / n] << ", " << sides[k % n];
    }
  }
}

TEST(Functions, PowersOfIntegersAreExactOrWrap) {
  const Tensor bases = list({3, -2, 0, 7, 2, 1, -1, -1, 5}, i32);
  EXPECT_THAT(numbers(op::pow(bases, list({19, 5, 0, 1, 32, -3, -3, -4, -1}, i32))),
              ElementsAre(1162261467, -32, 1, 7, 0, 1, -1, 1, 0));
  EXPECT_THAT(numbers(op::pow(list({3, 7}, u8), 3)), ElementsAre(27, 343 - 256));
  EXPECT_REFUSED(op::pow(bases, list({0.5})), here(), "i32 and f32 do not mix");
}

TEST(Functions, BitsOfIntegersAndBooleans) {
  const Tensor a = list({12, -8}, i8), p = list({0, 1}, boolean);
  EXPECT_THAT(numbers(op::concat({op::bitwise_and(a, 10), op::bitwise_or(a, 10), op::bitwise_xor(a, 10),
                                  op::bitwise_not(a), op::shift_left(a, 4), op::shift_right(a, 2)})),
              (Numbers{8, 8, 14, -6, 6, -14, -13, 7, -64, -128, 3, -2}));
  EXPECT_THAT(numbers(op::bitwise_xor(op::bitwise_not(p), list({1, 1}, boolean))), ElementsAre(0, 1));
  EXPECT_REFUSED(op::bitwise_and(list({1}), 1), here(), "must hold integers or booleans");
}

}  // namespace
}  // namespace taut::test
