#include "bound/charts.h"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Some inner loops that step together through stride * value.
struct Strand {
  Expr value;
  int64_t stride = 1;
  Expr stand_in = {};
};

// Whether two strands, as one, take no more slots than they do apart.
bool are_worth_merging(Strand a, Strand b, const Access& access, const std::vector<Expr>& inner) {
  if (std::abs(a.stride) > std::abs(b.stride)) std::swap(a, b);
  const auto count = [&](const Expr& value) {
    const Expr low = relax(value, Side::low, inner, access.facts, Narrowing::none);
    return low.defined() ? std::max<Wide>(access.facts.constant_bounds(Sum::of(value) - Sum::of(low)).max + 1, 1)
                         : unbounded;
  };
  const Wide small = std::abs(a.stride);
  const Wide large = std::abs(b.stride);
  const Wide of_small = count(a.value);
  const Wide of_large = count(b.value);
  if (of_small >= largest_constant_tile) return large % small == 0 && large / small <= 16;
  if (of_large >= largest_constant_tile) return large % small == 0 && large <= small * of_small;
  const Wide span = (small * (of_small - 1)) + (large * (of_large - 1));
  return span / std::gcd(a.stride, b.stride) < of_small * of_large;
}

std::vector<Sum> sums_in(const std::vector<Expr>& exprs) {
  std::vector<Sum> sums;
  for (const Expr& e : post_order(exprs)) {
    if (is_arithmetic(e)) sums.push_back(Sum::of(e));
  }
  return sums;
}

// Finds two slots that enter the indices only as k * u + v, and lets v stand for that sum.
bool merge_two_slots(std::vector<Strand>& slots, std::vector<Expr>& indices, const Access& access,
                     const std::vector<Expr>& inner, const Facts& facts) {
  for (const Sum& sum : sums_in(indices)) {
    for (auto u = slots.begin(); u != slots.end(); ++u) {
      for (Strand& v : slots) {
        const int64_t of_u = sum.coefficient_of(u->stand_in);
        const int64_t of_v = sum.coefficient_of(v.stand_in);
        if (&v == &*u || of_u == 0 || of_v == 0 || of_u % of_v != 0) continue;
        if (!are_worth_merging({u->value, of_u}, {v.value, of_v}, access, inner)) continue;
        const int64_t k = of_u / of_v;
        std::vector<Expr> merged =
            facts.simplify(substitution({{v.stand_in, v.stand_in - (u->stand_in * k)}})(indices));
        if (any_uses(merged, u->stand_in)) continue;
        indices = std::move(merged);
        v.value = (Sum::of(v.value) + (Sum::of(u->value) * k)).expr();
        slots.erase(u);
        return true;
      }
    }
  }
  return false;
}

// Terms that share a loop cannot vary apart, so they form one strand.
std::vector<Strand> strands_of(const Sum& sum, const std::vector<Expr>& inner) {
  std::vector<Sum> clusters;
  for (const Term& term : sum.terms) {
    Sum cluster{{term}};
    std::erase_if(clusters, [&](const Sum& other) {
      const auto is_shared = [&](const Expr& loop) { return uses(term.atom, loop) && uses(other.expr(), loop); };
      if (std::ranges::none_of(inner, is_shared)) return false;
      cluster = cluster + other;
      return true;
    });
    clusters.push_back(cluster);
  }
  std::vector<Strand> strands;
  for (const Sum& cluster : clusters) {
    strands.push_back({cluster.divided(cluster.common_factor()).expr(), cluster.common_factor()});
  }
  std::ranges::stable_sort(strands, {}, &Strand::stride);
  return strands;
}

std::vector<Expr> along(const Access& access, const std::vector<int>& axes) {
  std::vector<Expr> indices;
  for (const int axis : axes) indices.push_back(access.read->operands[axis + 1]);
  return indices;
}

}  // namespace

const Expr& Atlas::variable(int axis, size_t number) {
  Expr& variable = variables_[{axis, number}];
  if (!variable.defined()) {
    variable = new_variable(number == 0 ? fmt::format("i{}", axis) : fmt::format("slot{}", number));
  }
  return variable;
}

Expr Atlas::flatten(const std::vector<Expr>& indices, const std::vector<int>& axes) const {
  Expr position = integer(0);
  for (size_t k = 0; k < axes.size(); ++k) position = (position * shape_[axes[k]]) + indices[k];
  return position;
}

std::vector<Expr> Atlas::unflatten(Expr position, const std::vector<int>& axes) const {
  std::vector<Expr> indices(axes.size());
  for (size_t k = axes.size() - 1; k > 0; --k) {
    indices[k] = position % shape_[axes[k]];
    position = position / shape_[axes[k]];
  }
  indices[0] = position;
  return facts_.simplify(indices);
}

Chart Atlas::box(const Access& access, const std::vector<int>& axes) {
  Chart chart;
  for (const int axis : axes) {
    chart.coordinates.push_back({variable(axis, 0), access.read->operands[axis + 1]});
    chart.indices.push_back(variable(axis, 0));
  }
  return chart;
}

std::optional<Chart> Atlas::slots(const Access& access, const std::vector<int>& axes) {
  std::vector<Expr> indices = along(access, axes);
  if (std::ranges::any_of(indices, [](const Expr& e) { return e->has_call; })) return std::nullopt;
  for (Expr& index : indices) index = unguarded(index);
  const std::vector<Expr> inner = access.context.variables_from(outer_);
  std::vector<Strand> slots;
  ExprMap stand_ins;
  for (size_t k = outer_; k < access.context.loops.size(); ++k) {
    const Loop& loop = access.context.loops[k];
    if (!any_uses(indices, loop.variable)) continue;
    if (loop.extent->has_data) return std::nullopt;
    slots.push_back({loop.variable, 1, stand_ins[loop.variable] = new_variable("slot")});
  }
  indices = facts_.simplify(substitution(stand_ins)(indices));
  while (merge_two_slots(slots, indices, access, inner, facts_)) {
  }

  Chart chart;
  for (const Strand& slot : slots) {
    // With the constant moved into the coordinate, P(f(i)) and P(f(i + 1)) have the same indices.
    const std::vector<Sum> sums = sums_in(indices);
    const auto has_offset = [&](const Sum& sum) { return sum.constant != 0 && sum.coefficient_of(slot.stand_in) != 0; };
    const auto sum = std::ranges::find_if(sums, has_offset);
    const int64_t shift = sum == sums.end() ? 0 : sum->constant / sum->coefficient_of(slot.stand_in);
    const Expr& coordinate = variable(axes.back(), chart.coordinates.size() + 1);
    indices = facts_.simplify(substitution({{slot.stand_in, coordinate - shift}})(indices));
    chart.coordinates.push_back({coordinate, (Sum::of(slot.value) + shift).expr()});
  }
  chart.indices = std::move(indices);
  return chart;
}

std::optional<Chart> Atlas::flat(const Access& access, const std::vector<int>& axes) {
  const std::vector<Expr> indices = along(access, axes);
  if (std::ranges::any_of(indices, [](const Expr& e) { return e->has_effect; })) return std::nullopt;
  const std::vector<Expr> inner = access.context.variables_from(outer_);
  auto [varying, base] = Sum::of(access.facts.simplify(flatten(indices, axes))).partition(inner);

  std::vector<Strand> strands;  // Innermost first.
  for (const Strand& next : strands_of(varying, inner)) {
    if (strands.empty() || !are_worth_merging(strands.back(), next, access, inner)) {
      strands.push_back(next);
      continue;
    }
    Strand& last = strands.back();
    const int64_t stride = std::gcd(last.stride, next.stride);
    last = {((Sum::of(last.value) * (last.stride / stride)) + (Sum::of(next.value) * (next.stride / stride))).expr(),
            stride};
  }

  Chart chart;
  for (const Strand& strand : std::views::reverse(strands)) {
    const Expr& coordinate = variable(axes.back(), chart.coordinates.size() + 1);
    chart.coordinates.push_back({coordinate, (Sum::of(strand.value) + (base.constant / strand.stride)).expr()});
    base.constant %= strand.stride;
    base = base + (Sum::of(coordinate) * strand.stride);
  }
  chart.indices = unflatten(base.expr(), axes);
  return chart;
}

std::optional<Chart> Atlas::span(const Access& access, const std::vector<int>& axes) {
  const Expr position = access.facts.simplify(flatten(along(access, axes), axes));
  if (axes.size() == 1 || position->has_effect) return std::nullopt;
  const Expr& coordinate = variable(axes.back(), 1);
  return Chart{{{coordinate, position}}, unflatten(coordinate, axes)};
}

}  // namespace taut::detail
