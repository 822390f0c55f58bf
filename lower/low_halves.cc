#include "lower/low_halves.h"

namespace taut::detail {

bool LowHalves::fits(const Expr& e) const {
  constexpr int deepest = 32;
  return e->depth <= deepest && facts_.constant_bounds(e).within(bounds_of_type(DType::i32));
}

// Whether the low 32 bits of its result follow from those of its operands.
bool LowHalves::works_on_low_halves(const Expr& e) const {
  if (is_polynomial(e->op)) return true;
  const bool needs_whole_values = e->op == Op::min || e->op == Op::max || e->op == Op::div || e->op == Op::mod;
  return needs_whole_values && fits(e->operands[0]) && fits(e->operands[1]);
}

Expr LowHalves::operator()(const Expr& e) {
  if (const auto known = halves_.find(e); known != halves_.end()) return known->second;
  if (e->op == Op::cast && !is_float(e->operands[0]->type)) return convert(DType::i32, e->operands[0]);
  if ((variables_ && !uses_any(e, *variables_)) || !works_on_low_halves(e)) return convert(DType::i32, e);

  // An unsigned division needs no code to round down.
  const auto is_natural = [&](const Expr& operand) { return facts_.constant_bounds(operand).min >= 0; };
  const bool is_unsigned = (e->op == Op::div || e->op == Op::mod) && std::ranges::all_of(e->operands, is_natural);
  std::vector<Expr> operands;
  for (const Expr& operand : e->operands) {
    operands.push_back(convert(is_unsigned ? DType::u32 : DType::i32, (*this)(operand)));
  }
  return halves_[e] = convert(DType::i32, make(e->op, std::move(operands)));
}

}  // namespace taut::detail
