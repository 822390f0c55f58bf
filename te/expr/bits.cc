// The public operations on the bits of an Expr.
#include <taut/expr.h>

#include "runtime/refuse.h"
#include "te/arith/constant_interval.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"

namespace taut {

using namespace detail;

namespace {

const Expr& integer_operand(const Operand& a, Op op) {
  check_operand(a.expr, a.where);
  if (!is_integer(a.expr->type)) {
    refuse(a.where, {.cause = fmt::format("{} takes integers, but got {}", op_name(op), a.expr->type),
                     .hint = is_float(a.expr->type) ? "take its bits with bitcast, or its value with cast"
                                                    : "convert it with cast(DType::u8, e)"});
  }
  return a.expr;
}

bool is_condition(const Operand& a) { return a.expr.defined() && a.expr->type == DType::boolean; }

// A mask may be written with either sign: beside an 8-bit operand, 0xf0 and ~15 are the same.
Expr as_mask_for(const Expr& mask, const Expr& other) {
  if (!mask->untyped || mask->op != Op::constant || other->untyped) return mask;
  const Wide count = Wide{1} << bits_of(other->type);
  const bool fits = -count / 2 <= integer_value(mask) && integer_value(mask) < count;
  return fits ? integer(mask->payload, other->type) : mask;
}

Expr bit_by_bit(Op op, const Operand& a, const Operand& b) {
  const Expr& x = integer_operand(a, op);
  const Expr& y = integer_operand(b, op);
  const auto [left, right] = unified(as_mask_for(x, y), as_mask_for(y, x), a.where);
  return make_typed(op, {left, right}, a.where);
}

// The result has the type of the value, whatever that of the count is.
Expr shift(Op op, const Operand& value, const Operand& count) {
  const Location where = value.where;
  const Expr& x = integer_operand(value, op);
  const Expr& n = integer_operand(count, op);
  if (x->untyped || (!n->untyped && widens(n->type, x->type))) {
    const auto [left, right] = unified(x, n, where);
    return make_typed(op, {left, right}, where);
  }
  // A count that the type cannot hold must not wrap into range. Taken as unsigned, a negative one is large.
  const Expr in_range = min(convert(DType::u64, as_index(n, "a count", where)), bits_of(x->type));
  return make(op, {x, convert(x->type, in_range)});
}

DType unsigned_like(DType type) {
  using enum DType;
  const int bytes = byte_size(type);
  return bytes == 1 ? u8 : bytes == 2 ? u16 : bytes == 4 ? u32 : u64;
}

}  // namespace

Expr operator&(const Operand& a, const Operand& b) {
  return is_condition(a) && is_condition(b) ? a && b : bit_by_bit(Op::bit_and, a, b);
}

Expr operator|(const Operand& a, const Operand& b) {
  return is_condition(a) && is_condition(b) ? a || b : bit_by_bit(Op::bit_or, a, b);
}

Expr operator^(const Operand& a, const Operand& b) {
  return is_condition(a) && is_condition(b) ? a != b : bit_by_bit(Op::bit_xor, a, b);
}

Expr operator~(const Operand& a) { return is_condition(a) ? !a : a ^ -1; }

Expr operator<<(const Operand& value, const Operand& count) { return shift(Op::shift_left, value, count); }
Expr operator>>(const Operand& value, const Operand& count) { return shift(Op::shift_right, value, count); }

Expr popcount(const Operand& value) {
  const Expr x = settled(integer_operand(value, Op::popcount), value.where);
  return convert(x->type, make(Op::popcount, {convert(unsigned_like(x->type), x)}));
}

Expr bitcast(DType type, const Operand& value) {
  const Expr x = settled(value.expr, value.where);
  if (type == DType::boolean || x->type == DType::boolean) {
    refuse(value.where, {.cause = "a boolean has no bits for bitcast", .hint = "use cast, or compare with 0"});
  }
  if (byte_size(type) != byte_size(x->type)) {
    refuse(value.where, {.cause = fmt::format("bitcast cannot make the {} bits of {} into the {} of {}",
                                              bits_of(x->type), x->type, bits_of(type), type),
                         .hint = "cast it to a type of that width first"});
  }
  const bool is_a_cast = type == x->type || (is_integer(type) && is_integer(x->type));
  return is_a_cast ? convert(type, x) : make({.op = Op::bitcast, .type = type, .operands = {x}});
}

}  // namespace taut
