// The folds that need no facts, and so are done as each node is made:
//
//   2 + 3 -> 5        x * 1 -> x        true && c -> c        !(a < b) -> b <= a        A(i if false) -> 0
//
// Arithmetic on floats is left to the kernel, since x + 0 and x * 0 are no identities there.
#include "te/expr/fold_constants.h"

#include "te/arith/constant_interval.h"

namespace taut::detail {
namespace {

// Of an integer or boolean type.
bool is_exact_constant(const Expr& e) { return e->op == Op::constant && !is_float(e->type); }
bool equals(const Expr& e, int64_t value) { return is_exact_constant(e) && e->payload == value; }

// An operation on exact constants, as the kernel would do it.
Expr evaluate(const Node& node) {
  const Wide a = integer_value(node.operands.front());
  const Wide b = integer_value(node.operands.back());
  const auto result = [&](Wide value) { return integer(static_cast<int64_t>(value), node.type); };
  const int bits = bits_of(node.type);
  const bool shifts_all_out = b < 0 || b >= bits;
  switch (node.op) {
    case Op::add: return result(a + b);
    case Op::sub: return result(a - b);
    case Op::mul: return result(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case Op::div: return result(b == 0 ? 0 : floor_div(a, b));
    case Op::mod: return result(b == 0 ? 0 : a - (b * floor_div(a, b)));
    case Op::neg: return result(-a);
    case Op::abs: return result(a < 0 ? -a : a);
    case Op::min: return result(std::min(a, b));
    case Op::max: return result(std::max(a, b));
    case Op::cast: return result(a);
    case Op::bit_and: return result(a & b);
    case Op::bit_or: return result(a | b);
    case Op::bit_xor: return result(a ^ b);
    case Op::popcount: return result(std::popcount(static_cast<uint64_t>(a) << (64 - bits)));
    case Op::shift_left: return result(shifts_all_out ? 0 : static_cast<uint64_t>(a) << b);
    case Op::shift_right: return result(a >> (shifts_all_out ? bits : b));
    case Op::eq: return boolean(a == b);
    case Op::ne: return boolean(a != b);
    case Op::lt: return boolean(a < b);
    case Op::le:
      return boolean(a <= b);
      // clang-format off
    case Op::constant: case Op::variable: case Op::reduce: case Op::read: case Op::load: case Op::call: case Op::check:
    case Op::logical_and: case Op::logical_or: case Op::logical_not: case Op::select: case Op::bitcast:
    case Op::fma: case Op::exp: case Op::log: case Op::tanh: case Op::erf: case Op::sigmoid: case Op::sqrt:
    case Op::sin: case Op::cos: case Op::pow: case Op::floor: case Op::ceil: case Op::round:
      break;  // These are no arithmetic on integers.
      // clang-format on
  }
  return {};
}

Expr fold_identity(Op op, const Expr& a, const Expr& b) {
  if (op == Op::add && equals(a, 0)) return b;                                   // 0 + b
  if ((op == Op::add || op == Op::sub) && equals(b, 0)) return a;                // a + 0
  if (op == Op::mul && (equals(a, 1) || equals(b, 0))) return b;                 // 1 * b, a * 0
  if (op == Op::mul && (equals(b, 1) || equals(a, 0))) return a;                 // a * 1, 0 * b
  if (op == Op::div && equals(b, 1)) return a;                                   // a / 1
  if ((op == Op::min || op == Op::max) && a.same_as(b)) return a;                // min(a, a)
  if (op == Op::max && a->type == DType::i64 && equals(a, INT64_MIN)) return b;  // With the identity of a reduction.
  if (op == Op::min && a->type == DType::i64 && equals(a, INT64_MAX)) return b;
  return {};
}

Expr fold_arithmetic(const Node& node) {
  const Expr& a = node.operands.front();
  const Expr& b = node.operands.back();
  if (node.op == Op::cast && a->type == node.type) return a;
  if (is_float(node.type) || is_float(a->type)) return {};
  return std::ranges::all_of(node.operands, is_exact_constant) ? evaluate(node) : fold_identity(node.op, a, b);
}

// Bound inference knows products, quotients and remainders, and LLVM makes shifts and masks of them again.
//
//   i << 2  ->  i * 4        i >> 2  ->  i / 4        i & 3  ->  i % 4
Expr as_arithmetic(Op op, const Expr& a, const Expr& b) {
  if (op == Op::bit_and && a->op == Op::constant) return as_arithmetic(op, b, a);
  if (b->op != Op::constant || integer_value(b) < 0) return {};
  const bool is_shift = op == Op::shift_left || op == Op::shift_right;
  if (is_shift ? integer_value(b) >= bits_of(a->type) : op != Op::bit_and) return {};
  const Wide power = is_shift ? Wide{1} << integer_value(b) : integer_value(b) + 1;
  if ((power & (power - 1)) != 0 || power > bounds_of_type(a->type).max) return {};
  const Expr factor = integer(static_cast<int64_t>(power), a->type);
  if (op != Op::shift_left) return make(is_shift ? Op::div : Op::mod, {a, factor});
  return make({Op::mul, a->type, {a, factor}, a->type == DType::i64 ? may_wrap : 0});
}

Expr fold_bits(const Node& node) {
  if (std::ranges::all_of(node.operands, is_exact_constant)) return evaluate(node);
  return as_arithmetic(node.op, node.operands.front(), node.operands.back());
}

// `decisive` is the value of an operand that decides the result: false for &&, true for ||.
Expr fold_connective(const Expr& a, const Expr& b, int64_t decisive) {
  const int64_t neutral = 1 - decisive;
  if (equals(a, decisive) || equals(b, neutral) || a.same_as(b)) return a;  // false && b, a && true, a && a
  if (equals(a, neutral) || equals(b, decisive)) return b;                  // true && b, a && false
  return {};
}

Expr fold_negation(const Expr& a) {
  if (a->op == Op::constant) return boolean(is_false(a));
  if (a->op == Op::logical_not) return a->operands[0];
  if (a->op == Op::eq) return make(Op::ne, a->operands);
  if (a->op == Op::ne) return make(Op::eq, a->operands);
  if (!is_comparison(a->op) || is_float(a->operands[0]->type)) return {};  // NaN is neither less nor greater.
  if (a->op == Op::lt) return make(Op::le, {a->operands[1], a->operands[0]});
  if (a->op == Op::le) return make(Op::lt, {a->operands[1], a->operands[0]});
  return {};
}

Expr fold_select(const Expr& condition, const Expr& a, const Expr& b) {
  if (is_true(condition) || a.same_as(b)) return a;
  return is_false(condition) ? b : Expr();
}

Expr fold_logic(Op op, const std::vector<Expr>& operands) {
  if (op == Op::select) return fold_select(operands[0], operands[1], operands[2]);
  if (op == Op::logical_and) return fold_connective(operands[0], operands[1], 0);
  if (op == Op::logical_or) return fold_connective(operands[0], operands[1], 1);
  if (op == Op::logical_not) return fold_negation(operands[0]);
  return {};
}

Expr fold_effect(const Node& node) {
  const bool is_off = is_false(node.operands[0]);
  if (node.op == Op::check) return is_off || is_true(node.operands[1]) ? boolean(true) : Expr();
  return is_off ? zero(node.type) : Expr();
}

}  // namespace

Expr fold_constants(const Node& node) {
  switch (op_traits(node.op).kind) {
    case OpClass::effect: return fold_effect(node);
    case OpClass::logic: return fold_logic(node.op, node.operands);
    case OpClass::polynomial:
    case OpClass::arithmetic:
    case OpClass::conversion:
    case OpClass::comparison: return fold_arithmetic(node);
    case OpClass::bitwise: return fold_bits(node);
    case OpClass::leaf:
    case OpClass::reinterpretation:
    case OpClass::float_function: break;
  }
  return {};
}

}  // namespace taut::detail
