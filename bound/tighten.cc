// Intervals lose what ties two values together, and isl does not. But a question to isl takes longer than all the rest
// of a stage's inference, so cheap tests come first: the form of the index, and then a few sample points.
//
//   P(i + 4 * (i % 2)), i < 7    lies in 0..10 by intervals; samples reach only 9, and isl proves 0..9
#include "bound/tighten.h"

#include <fmt/format.h>

#include <ranges>

#include "bound/exact.h"
#include "bound/sample.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

constexpr Sample::Limits limits_for_extents{.whole = 0, .iterations = 4, .inner = 64};
constexpr Sample::Limits limits_for_one_axis{.whole = 1024, .iterations = 4, .inner = 1024};

// In a nest too deep to sample, isl would be asked at every stage, and would be at its slowest.
bool suits_isl(const Access* access) {
  if (access->context.loops.size() > deepest_sampled_nest) return false;
  const auto is_fixed = [](const Expr& e) { return !e->has_data && !uses_size(e); };
  return std::ranges::all_of(indices_of(access->read), is_fixed) &&
         std::ranges::all_of(access->context.loops, is_fixed, &Loop::extent);
}

// Extents that any box round the accesses has at least.
std::vector<int64_t> least_extents(Accesses accesses, size_t outer) {
  std::vector<std::vector<Expr>> elements;
  for (const Access* access : accesses) elements.push_back(indices_of(access->read));
  const std::optional<Touched> touched = sample_touched(accesses, elements, outer, limits_for_extents);
  return touched ? touched->extents : std::vector<int64_t>(elements[0].size(), 1);
}

// The same along one axis. Few loops bear on that, so it can often try all their points.
int64_t least_extent(Accesses accesses, size_t outer, int axis) {
  std::vector<std::vector<Expr>> indices;
  for (const Access* access : accesses) indices.push_back({access->read->operands[axis + 1]});
  const std::optional<Touched> touched = sample_touched(accesses, indices, outer, limits_for_one_axis);
  return touched ? touched->extents[0] : 1;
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

bool is_plain_read(const Access& access, size_t outer) {
  const auto is_exact = [&](int axis) { return is_plainly_exact(access, axis, outer); };
  return std::ranges::all_of(std::views::iota(0, tensor_of(access.read).rank()), is_exact);
}

bool tighten_box(std::vector<Dim>& box, Accesses accesses, size_t outer, int64_t to_beat, int64_t operation_limit,
                 std::vector<std::string>& notes) {
  // A guard of the read's own may cut every tile short, as padding does to both of two tiles.
  const bool is_one_unguarded_read = accesses.size() == 1 && is_true(guard_of(accesses[0]->read));
  const auto is_exact = [&](const Dim& dim) {
    return dim.size->op != Op::constant || dim.size->payload <= 1 ||
           (is_one_unguarded_read && is_plainly_exact(*accesses[0], dim.axis, outer));
  };
  if (std::ranges::all_of(box, is_exact) || !std::ranges::all_of(accesses, suits_isl)) return false;
  const std::vector<int64_t> least = least_extents(accesses, outer);
  double elements = 1;
  for (const Dim& dim : box) elements *= static_cast<double>(least[dim.axis]);
  if (elements >= static_cast<double>(to_beat)) return false;

  bool changed = false;
  for (Dim& dim : box) {
    if (is_exact(dim) || least[dim.axis] >= dim.size->payload) continue;
    if (least_extent(accesses, outer, dim.axis) >= dim.size->payload) continue;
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
