// One case for each Op. Most are one instruction of LLVM's. The rest are spelled out where Taut's meaning differs from
// LLVM's: division rounds down and never traps, a shift may have any count, and min and max pass a NaN on.
#include "codegen/arithmetic.h"

#include <llvm/IR/PatternMatch.h>

#include "codegen/calls.h"
#include "codegen/convert.h"
#include "codegen/elementary.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

struct Division {
  Value *quotient, *remainder;
};

// x / 0 and x % 0 are both 0.
Division divide_unsigned(Builder& b, Value* x, Value* y) {
  Value* by_zero = b.CreateIsNull(y);
  Value* divisor = b.choose(by_zero, int_like(y, 1), y);
  return {.quotient = b.choose(by_zero, int_like(x, 0), b.CreateUDiv(x, divisor)),
          .remainder = b.CreateURem(x, divisor)};
}

Division divide_by_positive(Builder& b, Value* x, Value* y, const llvm::APInt& divisor) {
  if (divisor.isPowerOf2()) {
    return {.quotient = b.CreateAShr(x, divisor.logBase2()), .remainder = b.CreateAnd(x, divisor - 1)};
  }
  // For a negative x, floor(x / y) is ~(~x / y): -7 / 2 is ~(6 / 2), which is -4. `sign` has all bits set for those.
  Value* sign = b.CreateAShr(x, divisor.getBitWidth() - 1);
  Value* quotient = b.CreateXor(b.CreateUDiv(b.CreateXor(x, sign), y), sign);
  return {.quotient = quotient, .remainder = b.CreateSub(x, b.CreateMul(quotient, y))};
}

Division divide_signed(Builder& b, Value* x, Value* y) {
  using llvm::PatternMatch::m_APInt;
  if (const llvm::APInt* known = nullptr; llvm::PatternMatch::match(y, m_APInt(known)) && known->isStrictlyPositive()) {
    return divide_by_positive(b, x, y, *known);
  }
  // The instruction may trap on 0 and on -1. For both, the quotient is x * y and the remainder 0.
  Value* traps = b.CreateICmpULE(b.CreateAdd(y, int_like(y, 1)), int_like(y, 1));
  Value* divisor = b.choose(traps, int_like(y, 1), y);
  Value* quotient = b.CreateSDiv(x, divisor);
  Value* remainder = b.CreateSub(x, b.CreateMul(quotient, divisor));
  // The instruction rounds toward zero. That was upward if the remainder's sign differs from the divisor's.
  Value* rounded_up = b.both(b.CreateIsNotNull(remainder), b.CreateIsNeg(b.CreateXor(remainder, y)));
  quotient = b.choose(rounded_up, b.CreateSub(quotient, int_like(y, 1)), quotient);
  return {.quotient = b.choose(traps, b.CreateMul(x, y), quotient),
          .remainder = b.choose(rounded_up, b.CreateAdd(remainder, y), remainder)};
}

// LLVM leaves a shift by the width or more undefined. Taken as unsigned, a negative count is such a one too.
Value* shifted(Builder& b, llvm::Instruction::BinaryOps shift, Value* x, Value* count) {
  Value* last = int_like(count, x->getType()->getScalarSizeInBits() - 1);
  Value* is_in_range = b.CreateICmpULE(count, last);
  if (shift == llvm::Instruction::AShr) return b.CreateAShr(x, b.choose(is_in_range, count, last));
  return b.choose(is_in_range, b.CreateBinOp(shift, x, count), int_like(x, 0));
}

// The first choice is x86's min or max instruction, which gives x if either is NaN. A constant y needs no more.
Value* extremum(Builder& b, llvm::CmpInst::Predicate wins, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(x)) std::swap(x, y);
  Value* best = b.choose(b.CreateFCmp(wins, y, x), y, x);
  // Without the fence LLVM makes one choice of the two, and loses that instruction.
  if (!llvm::isa<llvm::Constant>(y)) best = b.CreateArithmeticFence(best, best->getType());
  return b.choose(b.CreateFCmpUNO(y, y), y, best);
}

// fmod gives the sign of x, and % must give that of y: -7 % 2 is -1 + 2.
Value* floor_remainder(Builder& b, Value* x, Value* y) {
  Value* zero = llvm::Constant::getNullValue(x->getType());
  Value* remainder = emit_libm_call(b, "fmod", {x, y});
  Value* signs_differ = b.CreateXor(b.CreateFCmpOLT(remainder, zero), b.CreateFCmpOLT(y, zero));
  return b.choose(b.both(b.CreateFCmpONE(remainder, zero), signs_differ), b.CreateFAdd(remainder, y), remainder);
}

Value* magnitude_of(Builder& b, Value* x) { return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); }

Value* exp_of(Builder& b, Value* x) {
  return x->getType()->getScalarType()->isFloatTy() ? emit_exp(b, x) : emit_libm_call(b, "exp", {x});
}

// From exp(-|x|), which cannot overflow and keeps the small results of a negative x.
Value* sigmoid_of(Builder& b, Value* x) {
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  Value* small = exp_of(b, b.CreateFNeg(magnitude_of(b, x)));
  Value* is_negative = b.CreateFCmpOLT(x, llvm::Constant::getNullValue(x->getType()));
  return b.CreateFDiv(b.choose(is_negative, small, one), b.CreateFAdd(one, small));
}

// The operands all have the same lanes and the type `type`, which is not a half. Booleans count as unsigned integers.
Value* lanewise_operation(Builder& b, Op op, DType type, const Values& operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  const bool floats = is_float(type), is_signed = is_signed_integer(type), is_f32 = type == DType::f32;
  const auto less = [&] { return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y); };
  const auto at_most = [&] { return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y); };
  const auto divide = [&] { return is_signed ? divide_signed(b, x, y) : divide_unsigned(b, x, y); };
  const auto without_sign = [&] { return is_signed ? b.choose(b.CreateIsNeg(x), b.CreateNeg(x), x) : x; };
  const auto libm = [&](const char* name) { return emit_libm_call(b, name, operands); };
  switch (op) {
    case Op::add: return floats ? b.CreateFAdd(x, y) : b.CreateAdd(x, y);
    case Op::sub: return floats ? b.CreateFSub(x, y) : b.CreateSub(x, y);
    case Op::mul: return floats ? b.CreateFMul(x, y) : b.CreateMul(x, y);
    case Op::neg: return floats ? b.CreateFNeg(x) : b.CreateNeg(x);
    case Op::div: return floats ? b.CreateFDiv(x, y) : divide().quotient;
    case Op::mod: return floats ? floor_remainder(b, x, y) : divide().remainder;
    case Op::min: return floats ? extremum(b, llvm::CmpInst::FCMP_OLT, x, y) : b.choose(less(), x, y);
    case Op::max: return floats ? extremum(b, llvm::CmpInst::FCMP_OGT, x, y) : b.choose(less(), y, x);
    case Op::abs: return floats ? magnitude_of(b, x) : without_sign();
    case Op::eq: return floats ? b.CreateFCmpOEQ(x, y) : b.CreateICmpEQ(x, y);
    case Op::ne: return floats ? b.CreateFCmpUNE(x, y) : b.CreateICmpNE(x, y);
    case Op::lt: return floats ? b.CreateFCmpOLT(x, y) : less();
    case Op::le: return floats ? b.CreateFCmpOLE(x, y) : at_most();
    case Op::logical_not: return b.CreateNot(x);

    // Of integers alone.
    case Op::bit_and: return b.CreateAnd(x, y);
    case Op::bit_or: return b.CreateOr(x, y);
    case Op::bit_xor: return b.CreateXor(x, y);
    case Op::popcount: return b.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, x);
    case Op::shift_left: return shifted(b, llvm::Instruction::Shl, x, y);
    case Op::shift_right: return shifted(b, is_signed ? llvm::Instruction::AShr : llvm::Instruction::LShr, x, y);

    // Of floats alone.
    case Op::fma: return emit_multiply_add(b, x, operands[1], operands[2]);
    case Op::exp: return exp_of(b, x);
    case Op::log: return is_f32 ? emit_log(b, x) : libm("log");
    case Op::tanh: return is_f32 ? emit_tanh(b, x) : libm("tanh");
    case Op::erf: return is_f32 ? emit_erf(b, x) : libm("erf");
    case Op::sigmoid: return sigmoid_of(b, x);
    case Op::sqrt: return b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
    case Op::sin: return is_f32 ? emit_sin(b, x) : libm("sin");
    case Op::cos: return is_f32 ? emit_cos(b, x) : libm("cos");
    case Op::pow: return is_f32 ? emit_pow(b, x, y) : libm("pow");
    case Op::floor: return b.CreateUnaryIntrinsic(llvm::Intrinsic::floor, x);
    case Op::ceil: return b.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, x);
    case Op::round: return b.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, x);

    // emit_operation has dealt with these, whose operands may differ in their lanes or their types.
    case Op::cast:
    case Op::bitcast:
    case Op::select:
    case Op::logical_and:
    case Op::logical_or:
    // ExpressionEmitter::emit has dealt with these, which need the scope.
    case Op::constant:
    case Op::variable:
    case Op::load:
    case Op::call:
    case Op::check:
    // Lowering leaves none of these.
    case Op::read:
    case Op::reduce: break;
  }
  internal_error("there is no code for " + std::string(op_name(op)));
}

// f32 has more than twice the digits of f16 and bf16, so rounding its result again does no harm.
Value* half_operation(Builder& b, Op op, DType type, Values operands) {
  for (Value*& operand : operands) operand = emit_cast(b, operand, type, DType::f32);
  Value* result = lanewise_operation(b, op, DType::f32, operands);
  return is_comparison(op) ? result : emit_cast(b, result, DType::f32, type);
}

}  // namespace

Value* emit_operation(Builder& b, const Expr& e, const Values& operands) {
  const DType type = e->operands[0]->type;
  if (e->op == Op::cast) return emit_cast(b, operands[0], type, e->type);
  if (e->op == Op::bitcast) return b.CreateBitCast(operands[0], shaped_like(operands[0], b.register_type(e->type)));
  if (e->op == Op::select) return b.choose(operands[0], operands[1], operands[2]);
  if (e->op == Op::logical_and) return b.both(operands[0], operands[1]);
  if (e->op == Op::logical_or) return b.either(operands[0], operands[1]);
  if (e->op == Op::fma && e->payload == must_fuse) {
    return b.CreateIntrinsic(operands[0]->getType(), llvm::Intrinsic::fma, operands);
  }
  const Values matched = b.match_lanes(operands);
  return is_half(type) ? half_operation(b, e->op, type, matched) : lanewise_operation(b, e->op, type, matched);
}

}  // namespace taut::detail
