#include "bound/inlining.h"

#include <fmt/format.h>

#include "runtime/limits.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// Equal nodes are evaluated once, but each inlined element must make calls of its own.
Expr with_new_calls(const Expr& body) {
  const auto rule = [](const Expr& e) {
    return e->op == Op::call ? make({e->op, e->type, e->operands, 0, std::make_shared<Symbol>(e->symbol->name)}) : e;
  };
  return bottom_up(rule, [](const Expr& e) { return !e->has_call; })(body);
}

}  // namespace

// The element itself if its stage is inlined, and else the read.
Expr Inliner::value_of(const Expr& read) {
  const StageData& stage = schedule_.stage_of(tensor_of(read));
  if (const auto* recurrence = stage.formula.as<Formula::Recurrence>(); recurrence && !recurrence->may_stop()) {
    return recurrence->ranges[0].end;
  }
  if (!stage.is_inlined()) return read;
  if (!meanings_.contains(&stage)) meanings_.emplace(&stage, stage.meaning());
  const Formula& formula = meanings_.at(&stage);
  // In normal form, so that the same element is the same node however it was reached.
  std::vector<Expr> indices = indices_of(read);
  for (Expr& index : indices) index = no_facts_.simplify_around_effects(index);
  return substitute(with_new_calls(formula.values()[read->payload]), pair_up(as_exprs(formula.axes), indices));
}

Formula Inliner::inline_into(Formula formula, const Definition& definition) {
  int64_t nodes = 0;
  const auto rule = [&](const Expr& /*original*/, const Expr& e) {
    if (++nodes > max_expression_nodes) {
      refuse(definition.where, {.cause = fmt::format("with its inlined stages, {} is larger than the limit of {} nodes",
                                                     definition.name, max_expression_nodes),
                                .hint = "compute some of them at root or at a loop"});
    }
    return e->op == Op::read ? value_of(e) : e;
  };
  // What is written out may read other inlined stages, so it is rewritten in its turn.
  formula.transform({.rule = rule, .skip = [](const Expr& e) { return !e->has_data; }, .repeat = true});
  return formula;
}

}  // namespace taut::detail
