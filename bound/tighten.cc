// Intervals lose what ties two values together, and isl does not. But a question to isl takes longer than all the rest
// of a stage's inference, so cheap tests come first: the form of the index, and then a few sample points.
//
//   P(i + 4 * (i % 2)), i < 7    lies in 0..10 by intervals; the samples reach only 6, and isl finds 0..9
#include "bound/tighten.h"

#include <fmt/format.h>

#include "bound/exact.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

constexpr size_t most_sampled_loops = 6;

bool has_fixed_loops_and_indices(const Access* access) {
  const auto is_fixed = [](const Expr& e) { return !e->has_data && !uses_size(e); };
  return std::ranges::all_of(indices_of(access->read), is_fixed) &&
         std::ranges::all_of(access->context.loops, is_fixed, &Loop::extent);
}

// The indices that an access reads with its outer loops `halves` / 2 of the way through, and each inner loop at its
// first or last iteration, as the next bit of `corner` says. Nothing, if it does not run there.
std::optional<std::vector<Expr>> sample(const Access& access, size_t outer, int64_t halves, uint64_t corner) {
  ExprMap point;
  size_t bit = 0;
  for (const Loop& loop : access.context.loops) {
    const Expr extent = loop.extent->op == Op::constant ? loop.extent : substitute(loop.extent, point);
    const int64_t last = extent.as_int().value_or(0) - 1;
    if (last < 0) return std::nullopt;
    int64_t value = last * halves / 2;
    if (point.size() >= outer && last > 0) value = ((corner >> (bit++ % most_sampled_loops)) & 1U) != 0 ? last : 0;
    point[loop.variable] = integer(value);
  }
  Rewriter at_point = substitution(std::move(point));
  if (std::ranges::any_of(at_point(access.context.guards), is_false)) return std::nullopt;
  return at_point(indices_of(access.read));
}

// Extents that any box has at least. Sampling stops once they make `enough` elements.
std::vector<int64_t> least_extents(Accesses accesses, size_t outer, size_t rank, int64_t enough) {
  constexpr uint64_t corners = uint64_t{1} << most_sampled_loops;
  std::vector<int64_t> extents(rank, 1);
  for (const int64_t halves : {1, 0, 2}) {
    std::vector<ConstantInterval> seen(rank, {unbounded, -unbounded});
    for (uint64_t step = 0; step < corners; ++step) {
      const uint64_t corner = step % 2 == 0 ? step / 2 : corners - 1 - (step / 2);  // Opposite ones come in pairs.
      for (const Access* access : accesses) {
        const std::optional<std::vector<Expr>> indices = sample(*access, outer, halves, corner);
        for (size_t d = 0; indices && d < rank; ++d) {
          const std::optional<int64_t> index = (*indices)[d].as_int();
          if (!index) continue;
          seen[d] = {std::min<Wide>(seen[d].min, *index), std::max<Wide>(seen[d].max, *index)};
          extents[d] = std::max(extents[d], static_cast<int64_t>(seen[d].max - seen[d].min + 1));
        }
      }
      double elements = 1;
      for (const int64_t extent : extents) elements *= static_cast<double>(extent);
      if (elements >= static_cast<double>(enough)) return extents;
    }
    if (outer == 0) break;
  }
  return extents;
}

// An affine index gives an exact interval, unless a guard on its loops is not a bound on the index itself.
bool is_plainly_exact(const Access& access, int axis, size_t outer) {
  const Expr& index = access.read->operands[axis + 1];
  const std::vector<Expr> inner = access.context.variables_from(outer);
  const Sum varying = Sum::of(index).partition(inner).first;
  const auto is_harmless = [&](const Expr& guard) {
    if (varying.terms.empty() || !share_variable(guard, varying.expr())) return true;
    const Sum theirs = as_nonpositive(guard).value_or(Sum{}).partition(inner).first;
    return (theirs - varying).terms.empty() || (theirs + varying).terms.empty();
  };
  return is_affine(Sum::of(index)) && std::ranges::all_of(access.context.guards, is_harmless) &&
         std::ranges::all_of(access.context.loops, [](const Loop& loop) { return loop.extent->op == Op::constant; }) &&
         std::ranges::none_of(access.context.guards, [&](const Expr& guard) { return guard->op == Op::logical_or; });
}

// Whether a loop ties two indices together, as in P(i, i + j), or a condition does, as in select(j <= i, P(i, j), 0).
bool ties_axes(const Access* access, size_t outer) {
  const std::vector<Expr> indices = indices_of(access->read);
  std::vector<Expr> ties = conjuncts(guard_of(access->read));
  if (std::ranges::all_of(indices, [](const Expr& index) { return is_affine(Sum::of(index)); })) {
    std::ranges::copy(access->context.variables_from(outer), std::back_inserter(ties));
  }
  return std::ranges::any_of(ties, [&](const Expr& tie) {
    return !tie->has_data &&
           std::ranges::count_if(indices, [&](const Expr& index) { return share_variable(index, tie); }) > 1;
  });
}

}  // namespace

bool tighten_box(std::vector<Dim>& box, Accesses accesses, size_t outer, int64_t to_beat, int64_t operation_limit,
                 std::vector<std::string>& notes) {
  const auto is_exact = [&](const Dim& dim) {
    return dim.size->op != Op::constant || dim.size->payload <= 1 ||
           (accesses.size() == 1 && is_plainly_exact(*accesses[0], dim.axis, outer));
  };
  if (std::ranges::all_of(box, is_exact) || !std::ranges::all_of(accesses, has_fixed_loops_and_indices)) return false;
  const std::vector<int64_t> least = least_extents(accesses, outer, box.size(), to_beat);
  double elements = 1;
  for (const Dim& dim : box) elements *= static_cast<double>(least[dim.axis]);
  if (elements >= static_cast<double>(to_beat)) return false;

  bool changed = false;
  for (Dim& dim : box) {
    if (is_exact(dim) || least[dim.axis] >= dim.size->payload) continue;
    const ExactExtent exact = tightest_interval(accesses, outer, dim.axis, dim.size->payload, operation_limit);
    if (exact.answer == Answer::out_of_operations) {
      notes.push_back(fmt::format("isl ran out of operations, so axis {} may be larger than it need be", dim.axis));
    }
    if (exact.answer != Answer::yes || exact.size >= dim.size->payload) continue;
    dim = {dim.coordinate, exact.interval.min, integer(exact.size), dim.axis, exact.interval.min, exact.interval.max};
    changed = true;
  }
  return changed;
}

void cut_corners(Run& box, Accesses accesses, size_t outer, int64_t operation_limit, std::vector<std::string>& notes) {
  if (std::ranges::none_of(accesses, [&](const Access* access) { return ties_axes(access, outer); })) return;
  const ExactGuard sides = slanted_sides(accesses, outer, box.indices, operation_limit);
  if (sides.answer == Answer::out_of_operations) {
    notes.emplace_back("isl ran out of operations, so corners that are not read may be computed");
  }
  box.guards.insert(box.guards.end(), sides.conditions.begin(), sides.conditions.end());
}

}  // namespace taut::detail
