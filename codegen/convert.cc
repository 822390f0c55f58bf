#include "codegen/convert.h"

#include <cmath>

namespace taut::detail {
namespace {

Value* half_to_f32(Builder& b, Value* bits, DType type) {
  llvm::Type* f32 = shaped_like(bits, b.getFloatTy());
  if (type == DType::f16) return b.CreateFPExt(b.CreateBitCast(bits, shaped_like(bits, b.getHalfTy())), f32);
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, shaped_like(bits, b.getInt32Ty())), 16), f32);
}

Value* f32_to_half(Builder& b, Value* x, DType type) {
  llvm::Type* i16 = shaped_like(x, b.getInt16Ty());
  if (type == DType::f16) return b.CreateBitCast(b.CreateFPTrunc(x, shaped_like(x, b.getHalfTy())), i16);
  // The instructions for bf16 flush denormals, and libgcc has no helpers for it.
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
  Value* sticky = b.CreateAdd(b.CreateAnd(x, 0x7ff), int_like(x, 0x7ff));
  Value* rounded = b.CreateAnd(b.CreateOr(x, sticky), int_like(x, ~0x7ff));
  return b.choose(b.CreateIsNull(b.CreateLShr(magnitude, 53)), x, rounded);
}

Value* to_half(Builder& b, Value* value, DType from, DType to) {
  if (from == DType::f32 || byte_size(from) <= 2) return f32_to_half(b, emit_cast(b, value, from, DType::f32), to);
  if (is_integer(from) && byte_size(from) == 8) value = round_to_odd_53_bits(b, value, from);
  return f32_to_half(b, f64_to_f32_rounding_to_odd(b, emit_cast(b, value, from, DType::f64)), to);
}

// Not llvm.fptosi.sat, which x86 runs lane by lane.
Value* float_to_integer(Builder& b, Value* x, DType to) {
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

}  // namespace

Value* emit_constant(Builder& b, const Expr& constant) {
  llvm::Type* type = b.register_type(constant->type);
  if (!is_float(constant->type)) return b.getInt(llvm::APInt(64, constant->payload).trunc(type->getIntegerBitWidth()));
  if (!is_half(constant->type)) return llvm::ConstantFP::get(type, float_value(constant));
  llvm::Type* format = constant->type == DType::f16 ? b.getHalfTy() : b.getBFloatTy();
  return b.CreateBitCast(llvm::ConstantFP::get(format, float_value(constant)), type);
}

Value* emit_cast(Builder& b, Value* value, DType from, DType to) {
  if (from == to) return value;
  if (is_half(from)) return emit_cast(b, half_to_f32(b, value, from), DType::f32, to);
  if (is_half(to)) return to_half(b, value, from, to);
  llvm::Type* type = shaped_like(value, b.register_type(to));
  if (to == DType::boolean) {
    Value* zero = llvm::Constant::getNullValue(value->getType());
    return is_float(from) ? b.CreateFCmpUNE(value, zero) : b.CreateICmpNE(value, zero);
  }
  if (is_float(from)) return is_float(to) ? b.CreateFPCast(value, type) : float_to_integer(b, value, to);
  if (is_integer(to)) return b.CreateIntCast(value, type, is_signed_integer(from));
  return is_signed_integer(from) ? b.CreateSIToFP(value, type) : b.CreateUIToFP(value, type);
}

Value* to_memory(Builder& b, Value* value, DType type) {
  return type == DType::boolean ? emit_cast(b, value, type, DType::u8) : value;
}

Value* from_memory(Builder& b, Value* element, DType type) {
  return type == DType::boolean ? emit_cast(b, element, DType::u8, type) : element;
}

}  // namespace taut::detail
