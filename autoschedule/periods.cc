#include "autoschedule/periods.h"

#include <numeric>

namespace taut::detail {
namespace {

// 4 for (i + j) % 4 and for (i + j) / 4 along i.
int64_t modulus_along(const Expr& e, const Axis& axis) {
  if ((e->op != Op::mod && e->op != Op::div) || e->has_data || e->type != DType::i64) return 1;
  const int64_t modulus = e->operands[1].as_int().value_or(0);
  const int64_t step = Sum::of(e->operands[0]).coefficient_of(axis);
  return modulus > 0 && step != 0 ? modulus / std::gcd(modulus, step) : 1;
}

}  // namespace

std::vector<Expr> phases_in(const std::vector<Expr>& expressions) {
  std::vector<Expr> phases, pending = expressions;
  std::unordered_set<Expr> seen;
  while (!pending.empty()) {
    const Expr e = pending.back();
    pending.pop_back();
    if (!e->has_axis || e->op == Op::read || e->op == Op::check || !seen.insert(e).second) continue;
    if (!e->has_data && (e->op == Op::mod || e->op == Op::eq)) phases.push_back(e);
    pending.insert(pending.end(), e->operands.begin(), e->operands.end());
  }
  return phases;
}

int64_t period_along(const StagePlan& stage, const Axis& axis, const Expr& extent) {
  int64_t period = 1;
  const auto take = [&](int64_t length) {
    if (length <= longest_period && std::lcm(period, length) <= longest_period) period = std::lcm(period, length);
  };
  for (const Expr& phase : stage.phases) {
    if (phase->op == Op::eq && phase->variables.size() == 1 && contains(phase->operands, Expr(axis))) {
      take(std::max<int64_t>(extent.as_int().value_or(1), 1));
    }
    for (const Expr& part : post_order({phase})) take(modulus_along(part, axis));
  }
  return period;
}

}  // namespace taut::detail
