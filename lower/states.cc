#include "lower/states.h"

#include <ranges>

#include "te/tensor/guards.h"
#include "te/tensor/wrapping.h"

namespace taut::detail {

std::vector<Expr> States::at(const Expr& shift) const {
  std::vector<Expr> places;
  for (const BufferRef& buffer : buffers) places.push_back(load(buffer, offset + shift));
  return places;
}

States new_states(const Nest& nest, const std::string& role, size_t from, const Expr& count) {
  std::vector<Loop> spatial;
  std::ranges::remove_copy_if(nest.loops | std::views::drop(from), std::back_inserter(spatial), &Loop::reduces);
  return new_states(nest, role, spatial, count);
}

States new_states(const Nest& nest, const std::string& role, const std::vector<Loop>& loops, const Expr& count) {
  Expr offset = integer(0);
  Expr iterations = integer(1);
  for (const Loop& loop : loops) {
    offset = (offset * loop.extent) + loop.variable;
    iterations = iterations * loop.extent;
  }
  States states{{}, offset * count};
  const Expr elements = Facts().simplify(max(iterations * count, 0));
  for (const Expr& member : nest.combiner.state) {
    states.buffers.push_back(new_buffer(nest.realization->stage->name() + role, member->type, elements));
  }
  return states;
}

Stmt update_states(const Nest& nest, const std::vector<Expr>& places, const std::vector<Expr>& next) {
  return Store{places, substitution(pair_up(nest.combiner.state, places))(next)};
}

// The nest's own combiner may take a product in as two factors, so this starts again from the user's.
std::vector<Expr> merged_states(const Nest& nest, const std::vector<Expr>& a, const std::vector<Expr>& b) {
  const StageData& stage = *nest.realization->stage;
  Combiner combiner =
      mark_wrapping({.body = Formula::Reduction{{}, {}, boolean(true), stage.formula.combiner()}}, {}).combiner();
  combiner.combine = guard_effects(combiner.combine, stage.definition->where).roots;
  return combiner.apply(a, b);
}

}  // namespace taut::detail
