// A cast rounds once. LLVM's instructions do that between the types that a CPU computes with. A cast to f16 or bf16
// goes by way of f32, and each step before the last rounds to odd, which keeps the last from rounding wrongly:
//
//   i64  ->  f64  ->  f32  ->  f16
//      to odd   to odd   to nearest
#include "codegen/convert.h"

#include <cmath>

#include "runtime/exhaustive.h"
#include "te/arith/constant_interval.h"

namespace taut::detail {
namespace {

// How a value lies in a register. The two halves are bit patterns in an i16.
enum class Representation : uint8_t { boolean, integer, native_float, f16_bits, bf16_bits };

Representation representation_of(DType type) {
  switch (type) {
    case DType::boolean: return Representation::boolean;
    case DType::i8:
    case DType::i16:
    case DType::i32:
    case DType::i64:
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64: return Representation::integer;
    case DType::f16: return Representation::f16_bits;
    case DType::bf16: return Representation::bf16_bits;
    case DType::f32:
    case DType::f64: return Representation::native_float;
  }
  unreachable();
}

// A bf16 is the upper half of an f32.
Value* half_to_f32(Builder& b, Value* bits, DType type) {
  llvm::Type* f32 = shaped_like(bits, b.getFloatTy());
  if (type == DType::f16) {
    // Without the fence LLVM would move operations back onto f16, which most CPUs take one lane at a time.
    return b.CreateArithmeticFence(b.CreateFPExt(b.CreateBitCast(bits, shaped_like(bits, b.getHalfTy())), f32), f32);
  }
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, shaped_like(bits, b.getInt32Ty())), 16), f32);
}

Value* f32_to_half(Builder& b, Value* x, DType type) {
  llvm::Type* i16 = shaped_like(x, b.getInt16Ty());
  if (type == DType::f16) return b.CreateBitCast(b.CreateFPTrunc(x, shaped_like(x, b.getHalfTy())), i16);
  // The instructions for bf16 flush denormals, and libgcc has no helpers for it. So this adds just under half a unit
  // of the last place that is kept, and one more if that place is odd, which sends a tie to the even neighbour.
  Value* bits = b.CreateBitCast(x, shaped_like(x, b.getInt32Ty()));
  Value* is_odd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  Value* rounded = b.CreateAdd(bits, b.CreateAdd(is_odd, int_like(bits, 0x7fff)));
  Value* quiet_nan = b.CreateOr(bits, 0x40'0000);
  return b.CreateTrunc(b.CreateLShr(b.choose(b.CreateFCmpUNO(x, x), quiet_nan, rounded), 16), i16);
}

// Rounding to odd picks, for a number between two neighbours, the one whose last bit is set. Rounding that to far
// fewer bits gives what rounding the number itself would have.
Value* f64_to_f32_rounding_to_odd(Builder& b, Value* x) {
  Value* nearest = b.CreateFPTrunc(x, shaped_like(x, b.getFloatTy()));
  Value* back = b.CreateFPExt(nearest, x->getType());
  Value* grew = b.CreateFCmpOGT(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, back),
                                b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x));
  llvm::Type* i32 = shaped_like(x, b.getInt32Ty());
  Value* truncated = b.CreateSub(b.CreateBitCast(nearest, i32), b.CreateZExt(grew, i32));
  return b.CreateBitCast(b.CreateOr(truncated, b.CreateZExt(b.CreateFCmpONE(back, x), i32)), nearest->getType());
}

// Rounds a 64-bit integer that f64 cannot hold to an odd multiple of 2^11, which it can.
Value* round_to_odd_53_bits(Builder& b, Value* x, DType type) {
  Value* magnitude = is_unsigned(type) ? x : b.CreateXor(x, b.CreateAShr(x, 63));
  Value* sticky = b.CreateAdd(b.CreateAnd(x, 0x7ff), int_like(x, 0x7ff));  // Has bit 11 if any lower bit is set.
  Value* rounded = b.CreateAnd(b.CreateOr(x, sticky), int_like(x, ~0x7ff));
  return b.choose(b.CreateIsNull(b.CreateLShr(magnitude, 53)), x, rounded);
}

Value* to_half(Builder& b, Value* value, DType from, DType to) {
  const bool is_exact_in_f32 = from == DType::f32 || byte_size(from) <= 2;
  if (is_exact_in_f32) return f32_to_half(b, emit_cast(b, value, from, DType::f32), to);
  if (is_integer(from) && byte_size(from) == 8) value = round_to_odd_53_bits(b, value, from);
  return f32_to_half(b, f64_to_f32_rounding_to_odd(b, emit_cast(b, value, from, DType::f64)), to);
}

// A float holds both ends of a type of 8 or 16 bits, so it can be clamped first, by one instruction for each end.
Value* float_to_short_integer(Builder& b, Value* x, DType to) {
  const ConstantInterval range = bounds_of_type(to);
  const auto low = static_cast<int64_t>(range.min), high = static_cast<int64_t>(range.max);
  const auto number = [&](int64_t value) { return llvm::ConstantFP::get(x->getType(), static_cast<double>(value)); };
  if (low < 0) x = b.choose(b.CreateFCmpORD(x, x), x, number(0));
  x = b.choose(b.CreateFCmpOGT(x, number(low)), x, number(low));
  x = b.choose(b.CreateFCmpOLT(x, number(high)), x, number(high));
  Value* whole = b.CreateFPToSI(x, shaped_like(x, b.getInt32Ty()));
  // This changes nothing, but lets a vector be narrowed by the instructions that pack with saturation.
  if (is_vector(x)) {
    whole = b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, whole, int_like(whole, low));
    whole = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, whole, int_like(whole, high));
  }
  return b.CreateTrunc(whole, shaped_like(x, b.register_type(to)));
}

// Truncates and saturates, and gives 0 for a NaN. llvm.fptosi.sat means the same, but x86 runs it lane by lane.
Value* float_to_integer(Builder& b, Value* x, DType to) {
  if (byte_size(to) <= 2) return float_to_short_integer(b, x, to);
  llvm::Type* type = shaped_like(x, b.register_type(to));
  const int bits = 8 * byte_size(to);
  const auto number = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const auto integer = [&](const llvm::APInt& value) { return llvm::ConstantInt::get(type, value); };
  Value* zero = llvm::Constant::getNullValue(type);
  if (is_unsigned(to)) {
    Value* inside = b.choose(b.CreateFCmpOGT(x, number(0)), b.CreateFPToUI(x, type), zero);
    return b.choose(b.CreateFCmpOGE(x, number(std::ldexp(1, bits))), integer(llvm::APInt::getMaxValue(bits)), inside);
  }
  const double limit = std::ldexp(1, bits - 1);
  Value* result = b.choose(b.CreateFCmpORD(x, x), b.CreateFPToSI(x, type), zero);
  result = b.choose(b.CreateFCmpOLE(x, number(-limit)), integer(llvm::APInt::getSignedMinValue(bits)), result);
  return b.choose(b.CreateFCmpOGE(x, number(limit)), integer(llvm::APInt::getSignedMaxValue(bits)), result);
}

Value* to_boolean(Builder& b, Value* value, DType from) {
  Value* zero = llvm::Constant::getNullValue(value->getType());
  return is_float(from) ? b.CreateFCmpUNE(value, zero) : b.CreateICmpNE(value, zero);
}

Value* to_integer(Builder& b, Value* value, DType from, DType to) {
  if (is_float(from)) return float_to_integer(b, value, to);
  return b.CreateIntCast(value, shaped_like(value, b.register_type(to)), is_signed_integer(from));
}

Value* to_native_float(Builder& b, Value* value, DType from, DType to) {
  llvm::Type* type = shaped_like(value, b.register_type(to));
  if (is_float(from)) return b.CreateFPCast(value, type);
  return is_signed_integer(from) ? b.CreateSIToFP(value, type) : b.CreateUIToFP(value, type);
}

}  // namespace

Value* emit_constant(Builder& b, const Expr& constant) {
  llvm::Type* type = b.register_type(constant->type);
  const auto number_in = [&](llvm::Type* format) { return llvm::ConstantFP::get(format, float_value(constant)); };
  switch (representation_of(constant->type)) {
    case Representation::boolean:
    case Representation::integer: return b.getInt(llvm::APInt(64, constant->payload).trunc(type->getIntegerBitWidth()));
    case Representation::native_float: return number_in(type);
    case Representation::f16_bits: return b.CreateBitCast(number_in(b.getHalfTy()), type);
    case Representation::bf16_bits: return b.CreateBitCast(number_in(b.getBFloatTy()), type);
  }
  unreachable();
}

Value* emit_cast(Builder& b, Value* value, DType from, DType to) {
  if (from == to) return value;
  if (is_half(from)) return emit_cast(b, half_to_f32(b, value, from), DType::f32, to);
  switch (representation_of(to)) {
    case Representation::boolean: return to_boolean(b, value, from);
    case Representation::integer: return to_integer(b, value, from, to);
    case Representation::native_float: return to_native_float(b, value, from, to);
    case Representation::f16_bits:
    case Representation::bf16_bits: return to_half(b, value, from, to);
  }
  unreachable();
}

Value* to_memory(Builder& b, Value* value, DType type) {
  return type == DType::boolean ? emit_cast(b, value, type, DType::u8) : value;
}

Value* from_memory(Builder& b, Value* element, DType type) {
  return type == DType::boolean ? emit_cast(b, element, DType::u8, type) : element;
}

}  // namespace taut::detail
