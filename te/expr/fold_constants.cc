#include "te/expr/fold_constants.h"

#include "te/arith/facts.h"

namespace taut::detail {
namespace {

bool is_exact_constant(const Expr& e) { return e->op == Op::constant && !is_float(e->type); }
bool equals(const Expr& e, int64_t value) { return is_exact_constant(e) && e->payload == value; }

Expr evaluate(const Node& node) {
  const Wide a = integer_value(node.operands.front());
  const Wide b = integer_value(node.operands.back());
  const auto result = [&](Wide value) { return integer(static_cast<int64_t>(value), node.type); };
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
    case Op::eq: return boolean(a == b);
    case Op::ne: return boolean(a != b);
    case Op::lt: return boolean(a < b);
    case Op::le: return boolean(a <= b);
    default: return {};
  }
}

Expr fold_arithmetic(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::add:
      if (equals(a, 0)) return b;
      [[fallthrough]];
    case Op::sub: return equals(b, 0) ? a : Expr();
    case Op::mul:
      if (equals(a, 1) || (equals(b, 0) && !a->has_effect)) return b;
      return equals(b, 1) || (equals(a, 0) && !b->has_effect) ? a : Expr();
    case Op::div: return equals(b, 1) ? a : Expr();
    case Op::min:
    case Op::max: return a.same_as(b) ? a : Expr();
    default: return {};
  }
}

// `decisive` is the value of an operand that decides the result: false for &&, true for ||.
Expr fold_connective(const Expr& a, const Expr& b, int64_t decisive) {
  if (equals(a, decisive) || equals(b, 1 - decisive) || a.same_as(b)) return a;
  return equals(a, 1 - decisive) || (equals(b, decisive) && !a->has_effect) ? b : Expr();
}

Expr fold_negation(const Expr& a) {
  if (a->op == Op::constant) return boolean(is_false(a));
  if (a->op == Op::logical_not) return a->operands[0];
  if (a->op == Op::eq || a->op == Op::ne) return make(a->op == Op::eq ? Op::ne : Op::eq, a->operands);
  if (!is_comparison(a->op) || is_float(a->operands[0]->type)) return {};  // NaN is neither less nor greater.
  return make(a->op == Op::lt ? Op::le : Op::lt, {a->operands[1], a->operands[0]});
}

Expr fold_select(const Expr& condition, const Expr& a, const Expr& b) {
  if (is_true(condition) || (a.same_as(b) && !condition->has_effect)) return a;
  return is_false(condition) ? b : Expr();
}

}  // namespace

Expr fold_constants(const Node& node) {
  const Expr& a = node.operands.front();
  const Expr& b = node.operands.back();
  switch (node.op) {
    case Op::read:
    case Op::load:
    case Op::call: return is_false(a) ? zero(node.type) : Expr();
    case Op::check: return is_false(a) || is_true(node.operands[1]) ? boolean(true) : Expr();
    case Op::select: return fold_select(a, node.operands[1], b);
    case Op::logical_and: return fold_connective(a, b, 0);
    case Op::logical_or: return fold_connective(a, b, 1);
    case Op::logical_not: return fold_negation(a);
    default: break;
  }
  if (node.op == Op::cast && a->type == node.type) return a;
  if (is_float(node.type) || is_float(a->type)) return {};
  return is_exact_constant(a) && is_exact_constant(b) ? evaluate(node) : fold_arithmetic(node.op, a, b);
}

}  // namespace taut::detail
