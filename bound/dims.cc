// A dim has an origin that moves with the outer loops, and a size that does not, so that its buffer and its loop are
// the same in every iteration. Its edges say which part of it an iteration needs.
//
//   P(max(8 * o + i - 1, 0)), i < 10    has the origin 8 * o - 1, the size 10, and the first edge max(8 * o - 1, 0)
#include "bound/dims.h"

#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// Each producer inherits the edges of its reader, so down a chain a long one would grow without end.
constexpr size_t most_nodes_in_an_edge = 48;
constexpr int deepest_fixed_edge = 6;

// A bound that holds for all the accesses. Null if one of them has none.
Expr hull(Accesses accesses, const std::vector<Expr>& values, Side side, size_t outer, const Facts& facts,
          Narrowing narrowing) {
  std::vector<Expr> bounds;
  for (size_t k = 0; k < accesses.size(); ++k) {
    const Access& access = *accesses[k];
    const Expr bound = relax(values[k], side, access.context.variables_from(outer), access.facts, narrowing);
    if (!bound.defined()) return {};
    if (!contains(bounds, bound)) bounds.push_back(bound);
  }
  return extremum(side == Side::low ? Op::min : Op::max, bounds, facts);
}

// The tightest hull that is short enough to keep.
Expr edge_of(Accesses accesses, const std::vector<Expr>& values, Side side, size_t outer, const Facts& facts) {
  for (const Narrowing narrowing : {Narrowing::by_guards, Narrowing::none}) {
    Expr edge = hull(accesses, values, side, outer, facts, narrowing);
    if (!edge.defined() || post_order({edge}).size() <= most_nodes_in_an_edge) return edge;
  }
  return {};
}

// The commonest case needs no prover: unguarded taps in loops of constant extent, such as P(8 * o + i) and
// P(8 * o + i + 1). They differ only in their inner loops and their constants. Null for any other case.
std::optional<Dim> fit_plain_taps(Accesses accesses, const std::vector<Expr>& values, size_t outer) {
  std::optional<Sum> common;
  ConstantInterval offsets{unbounded, -unbounded};
  for (size_t k = 0; k < accesses.size(); ++k) {
    const Context& context = accesses[k]->context;
    Sum rest = Sum::of(values[k]);
    if (!context.guards.empty() || !is_affine(rest)) return std::nullopt;
    Wide low = std::exchange(rest.constant, 0), high = low;
    for (const Loop& loop : std::span(context.loops).subspan(outer)) {
      const int64_t extent = loop.extent.as_int().value_or(0);
      if (extent <= 0 || extent > largest_constant_tile) return std::nullopt;
      const Wide sweep = Wide{rest.coefficient_of(loop.variable)} * (extent - 1);
      (sweep < 0 ? low : high) += sweep;
      if (uses(values[k], loop.variable)) rest = rest.without(loop.variable);
    }
    if (common && !(rest - *common).terms.empty()) return std::nullopt;
    common = std::move(rest);
    offsets = {std::min(offsets.min, low), std::max(offsets.max, high)};
  }
  if (!common || !offsets.within({-largest_constant_tile / 2, (largest_constant_tile / 2) - 1})) return std::nullopt;
  const Expr first = (*common + static_cast<int64_t>(offsets.min)).expr();
  const Expr last = (*common + static_cast<int64_t>(offsets.max)).expr();
  return Dim{{}, first, integer(static_cast<int64_t>(offsets.max - offsets.min + 1)), 0, first, last};
}

// A lower bound of `e` that keeps moving where a clamp would stop it: 8 * o - 1 for max(8 * o - 1, 0). What moves with
// the loops is preferred to what moves only with a size, such as the offset of a window.
Expr without_lower_clamps(const Expr& e) {
  const auto movement = [](const Expr& part) { return part->op == Op::constant ? 0 : is_over_sizes(part) ? 1 : 2; };
  const auto rule = [&](const Expr& node) {
    if (node->op != Op::max) return node;
    const int first = movement(node->operands[0]), second = movement(node->operands[1]);
    return first == second ? node : node->operands[first > second ? 0 : 1];
  };
  return bottom_up(rule, [](const Expr& node) { return node->op != Op::min && node->op != Op::max; })(e);
}

// The most that a value exceeds an origin by, over sizes alone.
Expr reach(const Access& access, const Expr& value, const Expr& origin, size_t outer) {
  const Facts& facts = access.facts;
  Wide limit = facts.constant_bounds(Sum::of(value) - Sum::of(origin)).max;
  if (!is_affine(Sum::of(value))) {  // The highest value often has the origin's form, so that the two cancel.
    const Expr high = relax(value, Side::high, access.context.variables_from(outer), facts, Narrowing::none);
    if (high.defined()) limit = std::min(limit, facts.constant_bounds(Sum::of(high) - Sum::of(origin)).max);
  }
  // For data, a constant may be no more than the range of its type.
  if (limit < largest_constant_tile && !value->has_data) {
    return integer(static_cast<int64_t>(std::max<Wide>(limit, -1)));
  }

  // A symbolic bound. The distance from max(a, b) is at most that from either.
  std::vector<Expr> bounds;
  for (const Expr& choice : choices_of(origin, Op::max)) {
    const Expr bound =
        relax((Sum::of(value) - Sum::of(choice)).expr(), Side::high, access.context.variables_from(0), facts);
    if (bound.defined()) bounds.push_back(bound);
  }
  if (bounds.empty()) return {};
  const Expr bound = extremum(Op::min, bounds, facts);
  return bound->op == Op::constant ? integer(static_cast<int64_t>(std::clamp<Wide>(limit, -1, bound->payload))) : bound;
}

// The size that holds all the values, counted from an origin. From min(a, b) that is the larger of the two sizes,
// unless a value has that very min in it.
Expr size_from(const Expr& origin, Accesses accesses, const std::vector<Expr>& values, size_t outer) {
  std::vector<Expr> sizes;
  for (size_t k = 0; k < accesses.size(); ++k) {
    const bool cancels = is_affine(Sum::of(values[k]) - Sum::of(origin));
    for (const Expr& choice : cancels ? std::vector{origin} : choices_of(origin, Op::min)) {
      const Expr distance = reach(*accesses[k], values[k], choice, outer);
      if (!distance.defined()) return {};
      sizes.push_back(distance + 1);
    }
  }
  return extremum(Op::max, sizes, Facts());
}

}  // namespace

bool is_smaller(const Expr& a, const Expr& b, const Facts& facts) {
  if (a->op == Op::constant) return a->payload < b.as_int().value_or(largest_constant_tile);
  if (b->op == Op::constant) return b->payload >= largest_constant_tile;
  return facts.proves_at_most(a, b) && !facts.proves_at_most(b, a);
}

std::optional<Dim> fit_dim(Accesses accesses, const std::vector<Expr>& values, size_t outer, const Facts& facts) {
  if (std::optional<Dim> plain = fit_plain_taps(accesses, values, outer)) return plain;
  Dim dim;
  dim.first = edge_of(accesses, values, Side::low, outer, facts);
  dim.last = edge_of(accesses, values, Side::high, outer, facts);

  // The plainest origin that costs no room wins. Where it moves with the loops, places in the buffer are constants,
  // so a clamp is best left out of it, though the first tile then starts outside the tensor.
  const Expr clamped = hull(accesses, values, Side::low, outer, facts, Narrowing::none);
  const Expr unclamped = clamped.defined() ? facts.simplify(without_lower_clamps(clamped)) : Expr();
  const Expr fixed = hull(accesses, values, Side::low, 0, facts, Narrowing::by_guards);
  std::vector<Expr> tried;
  for (const Expr& origin : {unclamped, clamped, fixed, dim.first}) {
    if (!origin.defined() || contains(tried, origin)) continue;
    tried.push_back(origin);
    const Expr size = size_from(origin, accesses, values, outer);
    if (!size.defined() || (dim.size.defined() && !is_smaller(size, dim.size, accesses[0]->facts))) continue;
    dim.origin = origin;
    dim.size = size;
  }
  return dim.size.defined() ? std::optional(dim) : std::nullopt;
}

std::optional<std::vector<Dim>> fit_dims(Accesses accesses, const Layout& layout, size_t outer, const Facts& facts) {
  std::vector<Dim> dims;
  for (const Layout::Coordinate& coordinate : layout.coordinates) {
    std::optional<Dim> dim = fit_dim(accesses, coordinate.values, outer, facts);
    if (!dim) return std::nullopt;
    dims.push_back(std::move(*dim));
  }
  return dims;
}

Dim fit_axis(Accesses accesses, int axis, size_t outer, const Facts& facts) {
  std::vector<Expr> indices;
  for (const Access* access : accesses) indices.push_back(access->read->operands[axis + 1]);
  const Expr extent = tensor_of(accesses[0]->read).shape()[axis];
  Dim dim = fit_dim(accesses, indices, outer, facts).value_or(Dim{});
  // A symbolic interval that stands still must be provably shorter than the axis. One that moves is a tile.
  const bool stands_still = dim.size.defined() && dim.size->op != Op::constant && is_over_sizes(dim.origin);
  if (!dim.size.defined() || is_smaller(extent, dim.size, Facts()) ||
      (stands_still && !is_smaller(dim.size, extent, accesses[0]->facts))) {
    dim.origin = integer(0);
    dim.size = extent;
    // Symbolic splits leave edges that say "all of it" at great length, and every producer would inherit them.
    for (Expr* edge : {&dim.first, &dim.last}) {
      if (stands_still && edge->defined() && is_over_sizes(*edge) && (*edge)->depth > deepest_fixed_edge) *edge = {};
    }
  }
  dim.axis = axis;
  return dim;
}

}  // namespace taut::detail
