// Each polynomial is a weighted minimax fit on the interval beside it. Those that run in f32 were rounded one
// coefficient at a time, with the rest fitted again. That leaves under 0.15 ulp of error; the remainder comes from
// rounding the arithmetic. sin, cos and pow would magnify that rounding, so they run in f64.
#include "codegen/elementary.h"

#include <array>
#include <bit>
#include <cmath>
#include <initializer_list>
#include <numbers>

namespace taut::detail {
namespace {

// The high part of ln 2 has so few bits that its product with any exponent is exact.
constexpr double ln2_high = 0x1.62e4p-1;
constexpr double ln2_low = std::numbers::ln2 - ln2_high;
constexpr int fraction_bits = 23;

Value* number(Value* model, double value) { return llvm::ConstantFP::get(model->getType(), value); }
Value* bits_of(Builder& b, Value* x) {
  return b.CreateBitCast(x, shaped_like(x, b.getIntNTy(x->getType()->getScalarSizeInBits())));
}
Value* to_f64(Builder& b, Value* x) { return b.CreateFPExt(x, shaped_like(x, b.getDoubleTy())); }
Value* to_f32(Builder& b, Value* x) { return b.CreateFPTrunc(x, shaped_like(x, b.getFloatTy())); }
Value* float_of(Builder& b, Value* bits) { return b.CreateBitCast(bits, shaped_like(bits, b.getFloatTy())); }
Value* magnitude(Builder& b, Value* x) { return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); }

// These keep a NaN.
Value* at_most(Builder& b, Value* x, double limit) {
  return b.choose(b.CreateFCmpOLT(number(x, limit), x), number(x, limit), x);
}
Value* at_least(Builder& b, Value* x, double limit) {
  return b.choose(b.CreateFCmpOGT(number(x, limit), x), number(x, limit), x);
}

// The constant term comes first.
Value* polynomial(Builder& b, Value* x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Value* sum = number(x, *coefficient);
  while (++coefficient != std::rend(coefficients)) sum = emit_multiply_add(b, sum, x, number(x, *coefficient));
  return sum;
}

// A positive x as 2^n (1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2). Gives n and f.
std::pair<Value*, Value*> split_exponent(Builder& b, Value* x) {
  Value* is_denormal = b.CreateFCmpOLT(x, number(x, 0x1p-126));
  Value* bits = bits_of(b, b.choose(is_denormal, b.CreateFMul(x, number(x, 0x1p23)), x));
  Value* sqrt_half = int_like(bits, std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2));
  Value* exponent = b.CreateAShr(b.CreateSub(bits, sqrt_half), fraction_bits);
  Value* f = b.CreateFSub(float_of(b, b.CreateSub(bits, b.CreateShl(exponent, fraction_bits))), number(x, 1));
  Value* n = b.CreateFSub(b.CreateSIToFP(exponent, x->getType()), b.choose(is_denormal, number(x, 23), number(x, 0)));
  return {n, f};
}

// Negates x where the lowest bit of `count` is set. Both have the same width.
Value* negated_if_odd(Builder& b, Value* x, Value* count) {
  Value* sign = b.CreateShl(count, x->getType()->getScalarSizeInBits() - 1);
  return b.CreateBitCast(b.CreateXor(bits_of(b, x), sign), x->getType());
}

// Adding this rounds an f64 to an integer, and leaves that in the low bits.
constexpr double f64_shifter = 0x1.8p52;

// The two functions below take an angle x >= 0 that was an f32, and give the s between about -1/2 and 1/2 for which
// sin(pi s) = sin(x + pi phase). That is x / pi + phase less the nearest integer, and negated if that integer is odd.
//
// 1 / pi is the sum of these pieces. All but the last have 29 bits, so that their products with x are exact.
constexpr std::array inverse_pi{0x1.45f306dp-2,  0x1.9391054p-31,  0x1.4fe13abp-60,
                                0x1.d1f534dp-89, 0x1.b81b6c5p-118, 0x1.5993c439041fep-149};
constexpr double largest_small_angle = 0x1p21;

Value* reduce_small_angle(Builder& b, Value* x, double phase) {
  Value* high = b.CreateFMul(x, number(x, inverse_pi[0]));
  Value* shifted = b.CreateFAdd(phase == 0 ? high : b.CreateFAdd(high, number(x, phase)), number(x, f64_shifter));
  Value* nearest = b.CreateFSub(shifted, number(x, f64_shifter));
  Value* rest = b.CreateFSub(high, b.CreateFSub(nearest, number(x, phase)));
  return negated_if_odd(b, emit_multiply_add(b, x, number(x, inverse_pi[1] + inverse_pi[2]), rest),
                        bits_of(b, shifted));
}

// Takes the integer out after each piece, so that a sum is rounded only where nothing can cancel it any more.
Value* reduce_any_angle(Builder& b, Value* x, double phase) {
  const auto variable = [&](Value* start) {
    Value* place = b.stack_memory(8 * int64_t{std::bit_ceil(lanes_of(x))}, 8);
    b.CreateAlignedStore(start, place, llvm::Align(8));
    return place;
  };
  const auto get = [&](Value* place) { return b.CreateAlignedLoad(x->getType(), place, llvm::Align(8)); };
  const auto rounded_by = [&](Value* value, double shifter) {
    return b.CreateFSub(b.CreateFAdd(value, number(x, shifter)), number(x, shifter));
  };
  Value* whole = variable(number(x, f64_shifter));
  Value* rest = variable(b.CreateFAdd(b.CreateFSub(x, x), number(x, phase)));  // An infinity gives NaN.
  llvm::Module& module = *b.function()->getParent();
  Value* pieces = add_data(module, llvm::ConstantDataArray::get(b.getContext(), inverse_pi));
  b.loop(b.getInt64(0), b.getInt64(inverse_pi.size()), "piece", [&](Value* k) {
    Value* piece = b.CreateLoad(b.getDoubleTy(), b.CreateGEP(b.getDoubleTy(), pieces, k));
    // Even integers are whole turns, and are dropped. From 2^53 on there are no other numbers.
    Value* term = at_most(b, b.CreateFMul(x, b.broadcast(piece, lanes_of(x))), 0x1p53);
    term = b.CreateFSub(term, rounded_by(term, 0x1p53));
    Value* nearest = rounded_by(b.CreateFAdd(get(rest), term), f64_shifter);
    b.CreateAlignedStore(b.CreateFAdd(get(whole), nearest), whole, llvm::Align(8));
    b.CreateAlignedStore(b.CreateFAdd(b.CreateFSub(get(rest), nearest), term), rest, llvm::Align(8));
  });
  return negated_if_odd(b, get(rest), bits_of(b, get(whole)));
}

// sin(|x| + pi phase). A lane's result does not depend on whether its neighbours take the branch.
Value* shifted_sine(Builder& b, Value* x, double phase) {
  Value* angle = to_f64(b, magnitude(b, x));
  Value* is_large = b.CreateFCmpOGT(magnitude(b, x), number(x, largest_small_angle));
  Value* if_small = reduce_small_angle(b, angle, phase);
  Value* s = b.branch(
      b.any(is_large), [&] { return b.choose(is_large, reduce_any_angle(b, angle, phase), if_small); },
      [&] { return if_small; });
  Value* curve =  // |s| <= 0.503
      polynomial(b, b.CreateFMul(s, s),
                 {3.1415926358261, -5.1677095288992, 2.5500662162818, -0.59821713520612, 0.077505359222406});
  return to_f32(b, b.CreateFMul(s, curve));
}

// Of an f32 that is not negative, as an f64. log(1 + f) is 2 atanh(s), where s = f / (2 + f).
Value* wide_log2(Builder& b, Value* x) {
  auto [n, f] = split_exponent(b, x);
  n = b.choose(b.CreateFCmpOEQ(x, number(x, 0)), number(x, -INFINITY), n);
  n = b.choose(b.CreateFCmpOLT(x, number(x, INFINITY)), n, x);
  f = to_f64(b, f);
  Value* s = b.CreateFDiv(f, b.CreateFAdd(f, number(f, 2)));
  Value* curve =  // |s| <= 0.1716
      polynomial(b, b.CreateFMul(s, s),
                 {2.8853900817901, 0.96179667334311, 0.57708358468441, 0.41167273728859, 0.34072974522426});
  return emit_multiply_add(b, s, curve, to_f64(b, n));
}

// Of an f64, as an f32. 2^x = 2^n 2^r, where n is the integer nearest to x.
Value* narrow_exp2(Builder& b, Value* x) {
  x = at_least(b, at_most(b, x, 200), -200);       // Beyond these the result is infinite, or 0.
  Value* shifter = number(x, f64_shifter + 1023);  // With the exponent's bias.
  Value* shifted = b.CreateFAdd(x, shifter);
  Value* exp2_r =  // |r| <= 1/2
      polynomial(b, b.CreateFSub(x, b.CreateFSub(shifted, shifter)),
                 {1.0000000005542, 0.69314720573725, 0.2402264689064, 0.055503287769973, 0.0096184889565052,
                  0.001339993120955, 0.00015345812163622});
  return to_f32(b, b.CreateFMul(exp2_r, b.CreateBitCast(b.CreateShl(bits_of(b, shifted), 52), x->getType())));
}

}  // namespace

Value* emit_multiply_add(Builder& b, Value* x, Value* y, Value* z) {
  if (b.instructions().fma) return b.CreateIntrinsic(llvm::Intrinsic::fma, {x->getType()}, {x, y, z});
  return b.CreateFAdd(b.CreateFMul(x, y), z);
}

// exp(x) = 2^n exp(r), where n is the integer nearest to x / ln 2.
Value* emit_exp(Builder& b, Value* x) {
  x = at_least(b, at_most(b, x, 89), -104);  // Beyond these the result is infinite, or 0.
  // Adding this rounds to an integer, and leaves n plus twice the exponent's bias in the low bits.
  Value* shifter = number(x, 0x1.8p23 + 2 * 127);
  Value* shifted = emit_multiply_add(b, x, number(x, std::numbers::log2e), shifter);
  Value* n = b.CreateFSub(shifted, shifter);
  Value* r = emit_multiply_add(b, n, number(x, -ln2_low), emit_multiply_add(b, n, number(x, -ln2_high), x));
  Value* exp_r =  // |r| <= ln 2 / 2
      polynomial(b, r, {1, 1, 0.49999994, 0.166665211, 0.0416682661, 0.0083686756, 0.00138207432});

  // 2^n comes as two factors, since it may be too large or too small for one.
  Value* first = b.CreateShl(b.CreateLShr(bits_of(b, shifted), 1), fraction_bits);
  Value* second = b.CreateSub(b.CreateShl(bits_of(b, shifted), fraction_bits), first);
  return b.CreateFMul(b.CreateFMul(exp_r, float_of(b, first)), float_of(b, second));
}

// log(x) = n ln 2 + log(1 + f).
Value* emit_log(Builder& b, Value* x) {
  const auto [n, f] = split_exponent(b, x);
  Value* curve = polynomial(b, f,
                            {-0.499999881, 0.333333254, -0.250016004, 0.20002, -0.166087627, 0.141812176, -0.13244687,
                             0.129085198, -0.0762289912});
  Value* small_terms = emit_multiply_add(b, b.CreateFMul(f, f), curve, b.CreateFMul(n, number(x, ln2_low)));
  Value* result = emit_multiply_add(b, n, number(x, ln2_high), b.CreateFAdd(f, small_terms));

  result = b.choose(b.CreateFCmpOEQ(x, number(x, INFINITY)), x, result);
  result = b.choose(b.CreateFCmpOEQ(x, number(x, 0)), number(x, -INFINITY), result);
  return b.choose(b.CreateFCmpULT(x, number(x, 0)), number(x, NAN), result);
}

// Near 0 a polynomial, and further out 1 - 2 / (exp(2|x|) + 1), which would cancel near 0.
Value* emit_tanh(Builder& b, Value* x) {
  Value* a = magnitude(b, x);
  Value* square = b.CreateFMul(a, a);
  Value* curve =  // a < 0.625
      polynomial(b, square, {-0.333332807, 0.133314103, -0.0537371412, 0.0206308253, -0.00569581287});
  Value* near = emit_multiply_add(b, b.CreateFMul(a, square), curve, a);
  Value* divisor = b.CreateFAdd(emit_exp(b, b.CreateFAdd(a, a)), number(x, 1));
  Value* far = b.CreateFSub(number(x, 1), b.CreateFDiv(number(x, 2), divisor));
  return b.CreateCopySign(b.choose(b.CreateFCmpOLT(a, number(x, 0.625)), near, far), x);
}

// Near 0 a polynomial, and further out 1 - exp(p), where the polynomial p stands for log(1 - erf |x|).
Value* emit_erf(Builder& b, Value* x) {
  Value* a = magnitude(b, x);
  Value* curve =  // a < 1
      polynomial(b, b.CreateFMul(a, a),
                 {0.128379166, -0.37612626, 0.112835787, -0.0268533472, 0.0051871622, -0.00079978531, 7.80690316e-05});
  Value* near = emit_multiply_add(b, a, curve, a);
  Value* log_erfc =  // 1 <= a <= 4, where erf reaches 1
      polynomial(b, b.CreateFSub(at_most(b, a, 4), number(x, 1)),
                 {-1.84960556, -2.63896298, -0.843168676, -0.0412792936, 0.0094845295, -0.00150612753, 9.6969874e-05});
  Value* far = b.CreateFSub(number(x, 1), emit_exp(b, log_erfc));
  return b.CreateCopySign(b.choose(b.CreateFCmpOLT(a, number(x, 1)), near, far), x);
}

Value* emit_sin(Builder& b, Value* x) {
  return negated_if_odd(b, shifted_sine(b, x, 0), b.CreateLShr(bits_of(b, x), 31));
}
Value* emit_cos(Builder& b, Value* x) { return shifted_sine(b, x, 0.5); }

// |x|^y = 2^(y log2 |x|). The other steps give the special cases the values that they have in C.
Value* emit_pow(Builder& b, Value* x, Value* y) {
  Value* power = narrow_exp2(b, b.CreateFMul(to_f64(b, y), wide_log2(b, magnitude(b, x))));
  Value* is_one = b.either(b.CreateFCmpOEQ(y, number(y, 0)), b.CreateFCmpOEQ(x, number(x, 1)));
  is_one = b.either(is_one, b.both(b.CreateFCmpOEQ(x, number(x, -1)), b.CreateFCmpORD(y, y)));
  power = b.choose(is_one, number(x, 1), power);

  // From 2^24 on every f32 is an even integer.
  Value* size = b.choose(b.CreateFCmpOLT(magnitude(b, y), number(y, 0x1p24)), magnitude(b, y), number(y, 0x1p24));
  Value* whole = b.CreateFPToSI(size, shaped_like(y, b.getInt32Ty()));
  Value* is_whole = b.CreateFCmpOEQ(b.CreateSIToFP(whole, y->getType()), size);
  Value* has_no_root = b.both(b.CreateFCmpOLT(x, number(x, 0)), b.CreateFCmpOGT(x, number(x, -INFINITY)));
  return b.choose(is_whole, negated_if_odd(b, power, b.CreateAnd(whole, b.CreateLShr(bits_of(b, x), 31))),
                  b.choose(has_no_root, number(x, NAN), power));
}

}  // namespace taut::detail
