// The window of an input holds what any element of the output's window needs, as far as the input has it.
//
//   Y(i) needs X(i - 1..i + 2), and X has 30 elements
//   Y's window is 8 * o..8 * o + 8             so X's is max(8 * o - 1, 0)..min(8 * o + 9, 30)
#include "bound/windowed_call.h"

#include <fmt/format.h>

#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// Appends a loop over some indices, and gives the index.
Expr add_loop(std::vector<Loop>& loops, const Expr& begin, const Expr& end, const Facts& facts) {
  const Expr step = new_variable(fmt::format("w{}", loops.size()));
  loops.push_back({step, facts.simplify(max(end - begin, 0))});
  return facts.simplify(begin) + step;
}

void add_output_window(Nest& nest, const Facts& facts) {
  const std::vector<Expr>& shape = nest.realization->stage->definition->shape;
  ExprMap coordinates;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Dim& dim = *std::ranges::find(nest.run->dims, axis, &Dim::axis);
    Expr begin = max(dim.origin, 0), end = min(dim.origin + dim.size, shape[axis]);
    if (dim.first.defined()) begin = max(begin, dim.first);
    if (dim.last.defined()) end = min(end, dim.last + 1);
    coordinates[dim.coordinate] = nest.indices.emplace_back(add_loop(nest.loops, begin, end, facts));
  }
  nest.offset = substitute(nest.realization->region.offsets[0], coordinates);
}

}  // namespace

void add_windowed_call(Realization& realization) {
  const Formula& formula = realization.stage->formula;
  Nest& nest = realization.nests.emplace_back(Nest{&realization, &realization.region.runs[0], Nest::Kind::call});
  Facts facts = realization.computed.facts();
  add_output_window(nest, facts);

  // The function is not called on an empty window.
  Context context = realization.around;
  for (const Loop& loop : nest.loops) {
    nest.guards.push_back({context.guards.emplace_back(facts.simplify(0 < loop.extent)), 0});
    facts.assume(context.guards.back());
  }
  nest.facts.assign(nest.loops.size() + 1, facts);

  Facts in_window = facts;
  for (size_t d = 0; d < nest.loops.size(); ++d) {
    const Expr begin = substitute(nest.indices[d], {{nest.loops[d].variable, integer(0)}});
    in_window.bind(formula.axes[d], begin, begin + nest.loops[d].extent);
  }
  auto need = formula.values().begin();
  for (const Tensor& input : formula.whole_inputs()) {
    Context own = context;
    std::vector<Expr> indices;
    for (const Expr& extent : input.shape()) {
      const Expr begin = relax(*need++, Side::low, as_exprs(formula.axes), in_window);
      const Expr end = relax(*need++, Side::high, as_exprs(formula.axes), in_window);
      indices.push_back(add_loop(own.loops, begin.defined() ? max(begin, 0) : integer(0),
                                 end.defined() ? min(end, extent) : extent, facts));
    }
    const Expr element = read(input, indices);
    const Facts inside = own.facts().assuming(lies_within(indices, input.shape()));
    nest.accesses.push_back({{&nest, 0}, std::move(own), element, element, element, inside});
  }
}

}  // namespace taut::detail
