#include "bound/plan.h"

#include <fmt/format.h>

namespace taut::detail {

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

Context Site::context() const {
  if (!nest) return {};
  Context context = nest->realization->computed.context();
  std::copy_n(nest->loops.begin(), depth, std::back_inserter(context.loops));
  for (const Guard& guard : nest->guards) {
    if (guard.depth <= depth) context.guards.push_back(guard.condition);
  }
  return context;
}

bool Site::encloses(const Site& other) const {
  Site around = other;
  while (around.nest && around.nest != nest) around = around.nest->realization->computed;
  return around.nest == nest && around.depth >= depth;
}

std::string site_name(const Site& site) {
  if (!site.nest) return "root";
  return fmt::format("{}.{}", site.nest->realization->stage->name(), site.nest->loops[site.depth - 1].axis.name());
}

}  // namespace taut::detail
