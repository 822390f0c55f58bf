#include "bound/plan.h"

#include <fmt/format.h>

namespace taut::detail {

Context Context::with_window_guards() const {
  Context all{loops, guards};
  std::ranges::copy(window_guards, std::back_inserter(all.guards));
  return all;
}

Facts Context::facts() const {
  Facts facts;
  for (const Loop& loop : loops) facts.bind(loop.variable, integer(0), loop.extent);
  for (const Expr& guard : guards) facts.assume(guard);
  return facts;
}

std::vector<Expr> Context::variables_from(size_t first) const {
  std::vector<Expr> variables;
  for (size_t k = first; k < loops.size(); ++k) variables.push_back(loops[k].variable);
  return variables;
}

Context LoopLevel::context() const {
  if (!nest) return {};
  Context context = nest->realization->around;
  std::copy_n(nest->loops.begin(), depth, std::back_inserter(context.loops));
  for (const Guard& guard : nest->guards) {
    if (guard.depth <= depth) {
      (guard.is_from_window ? context.window_guards : context.guards).push_back(guard.condition);
    }
  }
  return context;
}

Facts LoopLevel::facts() const { return nest ? nest->facts[depth] : Facts(); }

size_t LoopLevel::loop_count() const { return nest ? nest->realization->around.loops.size() + depth : 0; }

bool LoopLevel::encloses(const LoopLevel& other) const {
  LoopLevel around = other;
  while (around.nest && around.nest != nest) around = around.nest->realization->computed;
  return around.nest == nest && around.depth >= depth;
}

std::string level_name(const LoopLevel& level) {
  if (!level.nest) return "root";
  const Loop& loop = level.nest->loops[level.depth - 1];
  return fmt::format("{}.{}", level.nest->realization->stage->name(), loop.variable->symbol->name);
}

}  // namespace taut::detail
