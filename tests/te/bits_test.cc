// Bit operations, and integer arithmetic that widens or saturates.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;
using Binary = std::function<Expr(const Expr&, const Expr&)>;

// The results for each pair, from vector code with a tail. Scalar code and the reference must agree with it.
std::vector<double> results(DType type, const std::vector<double>& xs, const std::vector<double>& ys, const Binary& f) {
  const int64_t count = std::ssize(xs);
  const Tensor x = placeholder({count}, type, "x"), y = placeholder({count}, type, "y");
  const Tensor z = compute({count}, [&](const Expr& i) { return f(x(i), y(i)); }, "z");
  const Given given{.inputs = {{x, array_of(type, {count}, xs)}, {y, array_of(type, {count}, ys)}}};
  const Schedule s({z});
  EXPECT_TRUE(matches_reference(s, {x, y, z}, given));
  s[z].vectorize(s[z].split(z.axis(0), 4).second);
  EXPECT_TRUE(matches_reference(s, {x, y, z}, given));
  return result_of(s, {x, y, z}, given);
}

TEST(Bits, AreCombinedOneByOne) {
  const std::vector<double> xs{12, -1, -128}, ys{10, 5, 127};
  EXPECT_THAT(results(i8, xs, ys, [](Expr x, Expr y) { return x & y; }), ElementsAre(8, 5, 0));
  EXPECT_THAT(results(i8, xs, ys, [](Expr x, Expr y) { return x | y; }), ElementsAre(14, -1, -1));
  EXPECT_THAT(results(i8, xs, ys, [](Expr x, Expr y) { return x ^ ~y; }), ElementsAre(-7, 5, 0));
  EXPECT_THAT(results(i8, xs, ys, [](Expr x, Expr y) { return popcount(x) * 10 + popcount(y); }),
              ElementsAre(22, 82, 17));
}

TEST(Bits, AMaskMayHaveEitherSign) {
  EXPECT_THAT(results(u8, {0xab}, {0xcd}, [](Expr x, Expr y) { return (x & ~15) | (15 & y); }), ElementsAre(0xad));
  EXPECT_THAT(results(i8, {-85}, {-51}, [](Expr x, Expr y) { return (x & 0xf0) | (y & 15); }), ElementsAre(-83));
  EXPECT_REFUSED(cast(u8, size_var()) & 256, here(), "256 does not fit in u8");
}

TEST(Bits, ACountOutOfRangeShiftsEveryBitOut) {
  const std::vector<double> xs{-100, -100, -100, -100, 100, 100}, counts{2, 15, 16, -1, 16, -3};
  EXPECT_THAT(results(i16, xs, counts, [](Expr x, Expr n) { return x >> n; }), ElementsAre(-25, -1, -1, -1, 0, 0));
  EXPECT_THAT(results(i16, xs, counts, [](Expr x, Expr n) { return x << n; }), ElementsAre(-400, 0, 0, 0, 0, 0));
  EXPECT_THAT(results(u8, {200, 200}, {7, 8}, [](Expr x, Expr n) { return x >> n; }), ElementsAre(1, 0));
  EXPECT_THAT(results(u8, {200}, {1}, [](Expr x, Expr n) { return x >> (cast(i32, n) + 256); }), ElementsAre(0));
  EXPECT_THAT(results(u8, {200}, {3}, [](Expr x, Expr y) { return (x << -1) + (y << 7); }), ElementsAre(128));
}

TEST(Bits, OfAFloatAreItsEncoding) {
  EXPECT_THAT(results(f32, {1, -2}, {0, 0}, [](Expr x, Expr) { return bitcast(u32, x); }),
              ElementsAre(0x3f800000, 0xc0000000));
  EXPECT_THAT(results(f16, {1}, {0}, [](Expr x, Expr) { return bitcast(i16, x); }), ElementsAre(0x3c00));
  EXPECT_THAT(results(u16, {0x4000}, {0x40}, [](Expr x, Expr y) { return bitcast(bf16, x | y); }), ElementsAre(3));
}

TEST(Bits, OfBooleansAreTheLazyConnectives) {
  const Tensor a = placeholder({4}, i32, "A");
  const Tensor b = compute({6}, [&](const Expr& i) { return ((i < 4) & (a(i) > 0)) | ~(i < 5); });
  const Given given{.inputs = {{a, array_of(i32, {4}, {1, 0, 2, -1})}}};
  EXPECT_THAT(result_of(Schedule({b}), {a, b}, given), ElementsAre(1, 0, 1, 0, 0, 1));
}

TEST(Bits, OfTheWrongTypeAreRefused) {
  const Expr x = cast(f32, size_var());
  EXPECT_REFUSED(x & 1, here(), "& takes integers, but got f32", "bitcast");
  EXPECT_REFUSED(size_var() << 1.5, here(), "<< takes integers");
  EXPECT_REFUSED(bitcast(u16, x), here(), "the 32 bits of f32 into the 16 of u16");
  EXPECT_REFUSED(bitcast(u8, x < 1), here(), "boolean");
}

TEST(Bits, InAnIndexGiveTightRegions) {
  const Tensor packed = plus_one(placeholder({64}, u8, "A"), "packed");
  const Tensor nibbles = compute({128}, [&](const Expr& i) { return (packed(i >> 1) >> ((i & 1) << 2)) & 15; });
  const Schedule s({nibbles});
  s[packed].compute_at(s[nibbles], s[nibbles].split(nibbles.axis(0), 16).first);
  EXPECT_EQ(held_by(s, packed), 8);
  EXPECT_TRUE(matches_reference(s, {operation_of(packed).inputs[0], nibbles}));
}

TEST(Widening, GivesTheNarrowestTypeThatHoldsEveryResult) {
  const auto of = [](DType type) { return cast(type, size_var()); };
  EXPECT_EQ(widening_mul(of(u8), of(i8)).dtype(), i16);
  EXPECT_EQ(widening_mul(of(u32), of(u32)).dtype(), u64);
  EXPECT_EQ(widening_add(of(u8), 3).dtype(), u16);
  EXPECT_EQ(widening_sub(of(u16), of(u16)).dtype(), i32);
  EXPECT_THAT(results(i8, {-128, 127}, {-128, -128}, widening_mul), ElementsAre(16384, -16256));
  EXPECT_THAT(results(u8, {0, 255}, {255, 0}, widening_sub), ElementsAre(-255, 255));
  EXPECT_REFUSED(widening_add(of(i64), of(i8)), here(), "no type holds every result");
}

TEST(Saturating, GivesTheNearestValueOfTheType) {
  EXPECT_THAT(results(u8, {200, 1}, {100, 2}, saturating_add), ElementsAre(255, 3));
  EXPECT_THAT(results(u8, {200, 1}, {100, 2}, saturating_sub), ElementsAre(100, 0));
  EXPECT_THAT(results(i16, {30000, -30000, 5}, {30000, -30000, -7}, saturating_add), ElementsAre(32767, -32768, -2));
  const std::vector<double> xs{0x1p62, -0x1.8p62, 0, -1, 5}, ys{0x1.8p62, -0x1p62, -0x1p63, -0x1p63, -7};
  EXPECT_THAT(results(i64, xs, ys, saturating_add), ElementsAre(0x1p63, -0x1p63, -0x1p63, -0x1p63, -2));
  const auto minus_negated = [](Expr x, Expr y) { return saturating_sub(x, -y); };  // -y wraps for the lowest y.
  EXPECT_THAT(results(i64, xs, ys, minus_negated), ElementsAre(0x1p63, -0x1p63, 0x1p63, 0x1p63, -2));
  EXPECT_THAT(results(i32, {-5, 300, 77}, {0, 0, 0}, [](Expr x, Expr) { return saturating_cast(u8, x); }),
              ElementsAre(0, 255, 77));
  EXPECT_THAT(results(u32, {4e9, 7}, {0, 0}, [](Expr x, Expr) { return saturating_cast(i32, x); }),
              ElementsAre(INT32_MAX, 7));
}

}  // namespace
}  // namespace taut::test
