// The loops of a split, the taps of a stencil, a clamp at the border and an upsampling all leave an interval whole.
// Each step must be no longer than what the shorter steps have covered:
//
//   P(16 * o + 2 * l), P(16 * o + 2 * l + 1), l < 8    the taps cover 2, then l covers 16, and then o all the rest
//   P(max((8 * o + l - 1) / 2, 0))                     likewise, seen through the quotient and the clamp
//   P(16 * o + l), l < 8                               leaves gaps of 8
#include "bound/sweeps.h"

#include <set>

#include "te/arith/interval.h"

namespace taut::detail {
namespace {

constexpr int deepest_sweep = 16;

// Drops each min and max with a bound that the inner loops do not move, such as that of a border or of a shifted tail.
Expr unclamped(const Expr& index, const std::vector<Expr>& inner) {
  return rewrite(index, [&](const Expr& e) {
    if (e->op != Op::min && e->op != Op::max) return e;
    const bool first_moves = uses_any(e->operands[0], inner), second_moves = uses_any(e->operands[1], inner);
    return first_moves == second_moves ? e : e->operands[first_moves ? 0 : 1];
  });
}

// The index is this sum, divided by the divisor and rounded down.
struct Sweep {
  Sum numerator;
  int64_t divisor = 1;
};

// 4 * o + (l + 1) / 2 is (8 * o + l + 1) / 2.
Sweep sweep_of(const Expr& index, const std::vector<Expr>& inner) {
  const Sum sum = Sum::of(unclamped(index, inner));
  for (const auto& [atom, coefficient] : sum.terms) {
    if (coefficient != 1 || !is_quotient_by_constant(atom) || !uses_any(atom, inner)) continue;
    const int64_t divisor = atom->operands[1]->payload;
    return {(sum.without(atom) * divisor) + Sum::of(atom->operands[0]), divisor};
  }
  return {sum};
}

// Any guard but one on the whole index may leave out values in the middle.
bool guards_only_cut_the_ends(const Access& access, const Sum& moving, const std::vector<Expr>& inner) {
  return std::ranges::all_of(access.context.guards, [&](const Expr& guard) {
    if (!share_variable(guard, moving.expr())) return true;
    const std::optional<Sum> excess = guard->has_effect ? std::nullopt : as_nonpositive(guard);
    if (!excess) return false;
    const Sum cut = Sum::of(unclamped(excess->expr(), inner)).partition(inner).first;
    const auto is_along = [&](int64_t sign) {
      const Sum difference = (cut * moving.common_factor()) - (moving * (sign * cut.common_factor()));
      return !difference.overflowed && difference.terms.empty();
    };
    return is_along(1) || is_along(-1);
  });
}

// Those of one loop, or from tap to tap.
struct Steps {
  Wide longest = 0, reach = 0;
};

bool leave_no_gaps(std::vector<Steps> all, int64_t divisor) {
  std::ranges::sort(all, {}, &Steps::longest);
  Wide covered = divisor;
  for (const Steps& steps : all) {
    if (steps.longest > covered) return false;
    covered += steps.reach;
  }
  return true;
}

}  // namespace

bool sweep_an_interval(Accesses accesses, int axis, size_t outer) {
  const Access& first = *accesses[0];
  const std::vector<Expr> inner = first.context.variables_from(outer);
  std::optional<Sweep> shape;
  std::set<Wide> taps;
  for (const Access* access : accesses) {
    const Expr& index = access->read->operands[axis + 1];
    if (index->has_effect || index->depth > deepest_sweep || !same(access->context.variables_from(outer), inner)) {
      return false;
    }
    const Sweep sweep = sweep_of(index, inner);
    if (!shape) shape = sweep;
    const Sum apart = sweep.numerator - shape->numerator;
    const Sum moving = sweep.numerator.partition(inner).first;
    if (apart.overflowed || !apart.terms.empty() || sweep.divisor != shape->divisor) return false;
    if (!is_affine(moving) || !guards_only_cut_the_ends(*access, moving, inner)) return false;
    taps.insert(apart.constant);
  }

  std::vector<Steps> all{{.reach = *taps.rbegin() - *taps.begin()}};
  for (auto tap = taps.begin(); std::next(tap) != taps.end(); ++tap) {
    all[0].longest = std::max(all[0].longest, *std::next(tap) - *tap);
  }
  for (const auto& [loop, coefficient] : shape->numerator.partition(inner).first.terms) {
    const ConstantInterval range = first.facts.constant_bounds(loop);
    if (range.max - range.min >= largest_constant_tile) return false;
    const Wide step = std::max(Wide{coefficient}, -Wide{coefficient});
    all.push_back({step, step * (range.max - range.min)});
  }
  return leave_no_gaps(std::move(all), shape->divisor);
}

// Each axis is swept by loops of its own, and each tap along one axis meets each tap along the others.
bool sweep_a_box(Accesses accesses, size_t outer) {
  const Context& context = accesses[0]->context;
  std::unordered_set<Expr> reads;
  for (const Access* access : accesses) {
    if (!same(access->context.guards, context.guards)) return false;
    reads.insert(with_guard(access->read, boolean(true)));
  }
  const std::vector<Expr> indices = indices_of(accesses[0]->read);
  for (const Expr& loop : context.variables_from(outer)) {
    if (std::ranges::count_if(indices, [&](const Expr& index) { return uses(index, loop); }) > 1) return false;
  }
  size_t combinations = 1;
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    std::unordered_set<Expr> taps;
    for (const Access* access : accesses) taps.insert(access->read->operands[axis + 1]);
    combinations *= taps.size();
    if (combinations > reads.size() || !sweep_an_interval(accesses, axis, outer)) return false;
  }
  return true;
}

}  // namespace taut::detail
