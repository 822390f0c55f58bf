// Each polynomial is a weighted minimax fit on the interval beside it, rounded to f32 one coefficient at a time with
// the rest fitted again. That leaves under 0.15 ulp of error; the remainder comes from rounding the arithmetic.
#include "codegen/elementary.h"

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
Value* bits_of(Builder& b, Value* x) { return b.CreateBitCast(x, shaped_like(x, b.getInt32Ty())); }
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

// log(x) = n ln 2 + log(1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2).
Value* emit_log(Builder& b, Value* x) {
  Value* is_denormal = b.CreateFCmpOLT(x, number(x, 0x1p-126));
  Value* bits = bits_of(b, b.choose(is_denormal, b.CreateFMul(x, number(x, 0x1p23)), x));
  Value* sqrt_half = int_like(bits, std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2));
  Value* exponent = b.CreateAShr(b.CreateSub(bits, sqrt_half), fraction_bits);
  Value* f = b.CreateFSub(float_of(b, b.CreateSub(bits, b.CreateShl(exponent, fraction_bits))), number(x, 1));
  Value* n = b.CreateFSub(b.CreateSIToFP(exponent, x->getType()), b.choose(is_denormal, number(x, 23), number(x, 0)));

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

}  // namespace taut::detail
