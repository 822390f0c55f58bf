// Both slot layouts start with a coordinate for each thing that varies, and then merge those whose values overlap.
// For P((8 * o + i + r + 1) % 50), with i < 8 and r < 3, by_loops goes through:
//
//   P((8 * o + u + v + 1) % 50)    u = i, v = r     a slot for each inner loop: 8 x 3
//   P((8 * o + v + 1) % 50)        v = i + r        u and v enter only as their sum: 10
//   P((8 * o + s) % 50)            s = i + r + 1    the constant moves, so that neighbouring reads agree
#include "bound/layouts.h"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// A part `stride * value` of an index.
struct StridedTerm {
  Expr value;
  int64_t stride = 1;
};

// A coordinate in the making. `variable` stands for it in the indices.
struct Slot {
  Expr variable;
  Expr value;
};

// With a symbolic count of short steps, a stride up to this long is taken to be covered by them.
constexpr int64_t longest_stride_presumed_covered = 16;

// How many values an expression takes in one iteration of the outer loops, at most.
Wide count_of_values(const Expr& value, const Access& access, const std::vector<Expr>& inner) {
  const Expr low = relax(value, Side::low, inner, access.facts, Narrowing::none);
  if (!low.defined()) return unbounded;
  return std::max<Wide>(access.facts.constant_bounds(Sum::of(value) - Sum::of(low)).max + 1, 1);
}

// Whether one coordinate for the sum of two terms takes no more slots than a coordinate for each.
//
//   i + r, i < 8, r < 3        overlap: 10 slots against 24
//   i + 8 * r, i < 8, r < 3    abut: 24 against 24
//   i + 20 * r, i < 8, r < 3   leave gaps: 48 against 24
bool are_worth_merging(StridedTerm fine, StridedTerm coarse, const Access& access, const std::vector<Expr>& inner) {
  if (std::abs(fine.stride) > std::abs(coarse.stride)) std::swap(fine, coarse);
  const Wide fine_stride = std::abs(fine.stride);
  const Wide coarse_stride = std::abs(coarse.stride);
  const Wide fine_count = count_of_values(fine.value, access, inner);
  const Wide coarse_count = count_of_values(coarse.value, access, inner);

  const bool divides = coarse_stride % fine_stride == 0;
  if (fine_count >= largest_constant_tile) {
    return divides && coarse_stride / fine_stride <= longest_stride_presumed_covered;
  }
  if (coarse_count >= largest_constant_tile) return divides && coarse_stride <= fine_stride * fine_count;

  const Wide distance = (fine_stride * (fine_count - 1)) + (coarse_stride * (coarse_count - 1));
  const Wide merged_count = (distance / std::gcd(fine.stride, coarse.stride)) + 1;
  return merged_count <= fine_count * coarse_count;
}

std::vector<Sum> sums_in(const std::vector<Expr>& exprs) {
  std::vector<Sum> sums;
  for (const Expr& e : post_order(exprs)) {
    if (is_arithmetic(e)) sums.push_back(Sum::of(e));
  }
  return sums;
}

// Finds two slots that enter the indices only as k * u + v, and lets v stand for that sum. The test is to put
// v - k * u for v, and see whether u cancels everywhere.
bool merge_two_slots(std::vector<Slot>& slots, std::vector<Expr>& indices, const Access& access,
                     const std::vector<Expr>& inner, const Facts& facts) {
  for (const Sum& sum : sums_in(indices)) {
    for (auto u = slots.begin(); u != slots.end(); ++u) {
      for (Slot& v : slots) {
        const int64_t u_stride = sum.coefficient_of(u->variable);
        const int64_t v_stride = sum.coefficient_of(v.variable);
        if (&v == &*u || u_stride == 0 || v_stride == 0 || u_stride % v_stride != 0) continue;
        if (!are_worth_merging({u->value, u_stride}, {v.value, v_stride}, access, inner)) continue;

        const int64_t k = u_stride / v_stride;
        std::vector<Expr> merged =
            facts.simplify(substitution({{v.variable, v.variable - (u->variable * k)}})(indices));
        if (any_uses(merged, u->variable)) continue;
        indices = std::move(merged);
        v.value = (Sum::of(v.value) + (Sum::of(u->value) * k)).expr();
        slots.erase(u);
        return true;
      }
    }
  }
  return false;
}

// The constant that the indices add to a slot: 3 for (2 * s + 6) % 50. Once that is moved into the coordinate,
// P(f(i)) and P(f(i + 1)) have the same indices.
int64_t constant_added_to(const Slot& slot, const std::vector<Expr>& indices) {
  for (const Sum& sum : sums_in(indices)) {
    const int64_t stride = sum.coefficient_of(slot.variable);
    if (stride != 0 && sum.constant != 0) return sum.constant / stride;
  }
  return 0;
}

// The parts of a sum that vary apart, by rising stride. Terms that share a loop stay together, so
// 6 * (i / 4) + 2 * (i % 4) + 50 * r has the parts 2 * (3 * (i / 4) + i % 4) and 50 * r.
std::vector<StridedTerm> independent_terms(const Sum& sum, const std::vector<Expr>& inner) {
  std::vector<Sum> parts;
  for (const Term& term : sum.terms) {
    Sum part{{term}};
    std::erase_if(parts, [&](const Sum& other) {
      const auto is_shared = [&](const Expr& loop) { return uses(term.atom, loop) && uses(other.expr(), loop); };
      if (std::ranges::none_of(inner, is_shared)) return false;
      part = part + other;
      return true;
    });
    parts.push_back(part);
  }
  std::vector<StridedTerm> terms;
  for (const Sum& part : parts) terms.push_back({part.divided(part.common_factor()).expr(), part.common_factor()});
  std::ranges::stable_sort(terms, {}, &StridedTerm::stride);
  return terms;
}

// 4 * a + 6 * b is 2 * (2 * a + 3 * b).
StridedTerm sum_of(const StridedTerm& a, const StridedTerm& b) {
  const int64_t stride = std::gcd(a.stride, b.stride);
  return {((Sum::of(a.value) * (a.stride / stride)) + (Sum::of(b.value) * (b.stride / stride))).expr(), stride};
}

}  // namespace

std::vector<Expr> indices_along(const Access& access, const std::vector<int>& axes) {
  std::vector<Expr> indices;
  for (const int axis : axes) indices.push_back(access.read->operands[axis + 1]);
  return indices;
}

const Expr& Layouts::variable(int axis, size_t number) {
  Expr& variable = variables_[{axis, number}];
  if (!variable.defined()) {
    variable = new_variable(number == 0 ? fmt::format("i{}", axis) : fmt::format("slot{}", number));
  }
  return variable;
}

Expr Layouts::flatten(const std::vector<Expr>& indices, const std::vector<int>& axes) const {
  Expr position = integer(0);
  for (size_t k = 0; k < axes.size(); ++k) position = (position * shape_[axes[k]]) + indices[k];
  return position;
}

std::vector<Expr> Layouts::unflatten(Expr position, const std::vector<int>& axes) const {
  std::vector<Expr> indices(axes.size());
  for (size_t k = axes.size() - 1; k > 0; --k) {
    indices[k] = position % shape_[axes[k]];
    position = position / shape_[axes[k]];
  }
  indices[0] = position;
  return facts_.simplify(indices);
}

Layout Layouts::box(Accesses accesses, const std::vector<int>& axes) {
  Layout layout;
  for (const int axis : axes) {
    std::vector<Expr> values;
    for (const Access* access : accesses) values.push_back(access->read->operands[axis + 1]);
    layout.coordinates.push_back({variable(axis, 0), std::move(values)});
    layout.indices.push_back(variable(axis, 0));
  }
  return layout;
}

std::optional<Layout> Layouts::by_loops(const Access& access, const std::vector<int>& axes) {
  // The producer works out each index again, so it must be safe to do that twice, and where the reader would not.
  std::vector<Expr> indices = indices_along(access, axes);
  if (std::ranges::any_of(indices, [](const Expr& e) { return e->has_call; })) return std::nullopt;
  for (Expr& index : indices) index = unguarded(index);

  std::vector<Slot> slots;
  ExprMap slot_of_loop;
  for (const Loop& loop : access.context.loops | std::views::drop(outer_)) {
    if (!any_uses(indices, loop.variable)) continue;
    if (loop.extent->has_data) return std::nullopt;
    slots.push_back({new_variable("slot"), loop.variable});
    slot_of_loop[loop.variable] = slots.back().variable;
  }
  indices = facts_.simplify(substitution(slot_of_loop)(indices));
  const std::vector<Expr> inner = access.context.variables_from(outer_);
  while (merge_two_slots(slots, indices, access, inner, facts_)) {
  }

  Layout layout;
  for (const Slot& slot : slots) {
    const int64_t shift = constant_added_to(slot, indices);
    const Expr& coordinate = variable(axes.back(), layout.coordinates.size() + 1);
    indices = facts_.simplify(substitution({{slot.variable, coordinate - shift}})(indices));
    layout.coordinates.push_back({coordinate, {(Sum::of(slot.value) + shift).expr()}});
  }
  layout.indices = std::move(indices);
  return layout;
}

std::optional<Layout> Layouts::by_strides(const Access& access, const std::vector<int>& axes) {
  const std::vector<Expr> indices = indices_along(access, axes);
  if (std::ranges::any_of(indices, [](const Expr& e) { return e->has_effect; })) return std::nullopt;
  const std::vector<Expr> inner = access.context.variables_from(outer_);
  auto [varying, position] = Sum::of(access.facts.simplify(flatten(indices, axes))).partition(inner);

  std::vector<StridedTerm> terms;  // Innermost first.
  for (const StridedTerm& next : independent_terms(varying, inner)) {
    if (!terms.empty() && are_worth_merging(terms.back(), next, access, inner)) {
      terms.back() = sum_of(terms.back(), next);
    } else {
      terms.push_back(next);
    }
  }

  // Each coordinate takes its whole strides out of the constant, so that neighbouring reads have the same indices. The
  // innermost rounds down, so that P(2 * i - 1) and P(2 * i + 1) are both left with 1.
  Layout layout;
  for (const StridedTerm& term : std::views::reverse(terms)) {
    const bool is_innermost = &term == terms.data();
    const int64_t steps = is_innermost ? floor_div(position.constant, term.stride) : position.constant / term.stride;
    const Expr& coordinate = variable(axes.back(), layout.coordinates.size() + 1);
    layout.coordinates.push_back({coordinate, {(Sum::of(term.value) + steps).expr()}});
    position = position + ((Sum::of(coordinate) + -steps) * term.stride);
  }
  layout.indices = unflatten(position.expr(), axes);
  return layout;
}

std::optional<Layout> Layouts::row_major(const Access& access, const std::vector<int>& axes) {
  const Expr position = access.facts.simplify(flatten(indices_along(access, axes), axes));
  if (axes.size() == 1 || position->has_effect) return std::nullopt;
  const Expr& coordinate = variable(axes.back(), 1);
  return Layout{{{coordinate, {position}}}, unflatten(coordinate, axes)};
}

}  // namespace taut::detail
