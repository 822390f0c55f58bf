#include "bound/bodies.h"

#include <fmt/format.h>

#include "bound/checks.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/tensor/wrapping.h"

namespace taut::detail {
namespace {

// f16 and bf16 round after each operation.
bool may_fuse(const Expr& e) { return e->type == DType::f32 || e->type == DType::f64; }

Expr fuse_multiply_add(const Expr& e) {
  if (!may_fuse(e) || (e->op != Op::add && e->op != Op::sub)) return e;
  const Expr& a = e->operands[0];
  const Expr& b = e->operands[1];
  const auto with_sign = [&](const Expr& x) { return e->op == Op::sub ? -x : x; };
  if (b->op == Op::mul) return make(Op::fma, {with_sign(b->operands[0]), b->operands[1], a});
  return a->op == Op::mul ? make(Op::fma, {a->operands[0], a->operands[1], with_sign(b)}) : e;
}

// Hands a combiner the two factors of a product, so that its add can fuse with the multiply.
void take_in_factors(std::vector<Expr>& values, Combiner& combiner) {
  for (size_t k = 0; k < combiner.state.size(); ++k) {
    const Expr product = values[k];
    if (!may_fuse(product) || product->op != Op::mul) continue;
    values[k] = product->operands[0];
    values.push_back(product->operands[1]);
    combiner.incoming.push_back(new_variable("factor", product->type));
    combiner.combine =
        substitution({{combiner.incoming[k], combiner.incoming[k] * combiner.incoming.back()}})(combiner.combine);
  }
}

// Each inlined element makes calls of its own.
Expr with_new_calls(const Expr& body) {
  const auto rule = [](const Expr& e) {
    return e->op == Op::call ? make({e->op, e->type, e->operands, 0, std::make_shared<Symbol>(e->symbol->name)}) : e;
  };
  return bottom_up(rule, [](const Expr& e) { return !e->has_call; })(body);
}

}  // namespace

Formula Bodies::before_inlining(const Formula& formula, const Definition& definition) const {
  Formula ready = mark_wrapping(formula, definition.shape);
  if (auto* reduction = ready.as<Formula::Reduction>()) take_in_factors(reduction->values, reduction->combiner);
  if (auto* scatter = ready.as<Formula::Scatter>()) take_in_factors(scatter->values, scatter->combiner);
  ready.transform(bottom_up(fuse_multiply_add));
  return check_indices(std::move(ready), definition, plan_.options.operation_limit);
}

Expr Bodies::inlined(const Expr& read) {
  const StageData& stage = plan_.schedule.stage_of(tensor_of(read));
  if (!stage.is_inlined()) return read;
  const auto [entry, is_new] = inlined_.try_emplace(&stage);
  if (is_new) entry->second = before_inlining(stage.formula, *stage.definition);
  // In normal form, so that the same element is the same node however it was reached.
  std::vector<Expr> indices = indices_of(read);
  for (Expr& index : indices) index = no_facts_.simplify_around_effects(index);
  const Formula& formula = entry->second;
  return substitute(with_new_calls(formula.values()[read->payload]), pair_up(as_exprs(formula.axes), indices));
}

Formula Bodies::prepare(const Formula& formula, const Definition& definition) {
  int64_t nodes = 0;
  const auto rule = [&](const Expr& /*original*/, const Expr& e) {
    if (++nodes > max_expression_nodes) {
      refuse(definition.where, {.cause = fmt::format("with its inlined stages, {} is larger than the limit of {} nodes",
                                                     definition.name, max_expression_nodes),
                                .hint = "compute some of them at root or at a loop"});
    }
    return e->op == Op::read ? inlined(e) : e;
  };

  Formula ready = before_inlining(formula, definition);
  ready.transform({.rule = rule, .skip = [](const Expr& e) { return !e->has_data; }, .repeat = true});
  return ready;
}

}  // namespace taut::detail
