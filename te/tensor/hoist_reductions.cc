// The rest of the compiler knows a reduction only as the whole body of a stage. So one inside an expression is moved
// out when its tensor is defined:
//
//   y(i, j) = select(i < n, sum(a(i, k), k) / 64, 0) + b(j)
//
//   becomes    y.sum(i) = sum(a(i, k), k, where i < n)
//              y(i, j) = select(i < n, y.sum(i) / 64, 0) + b(j)
//
// The new stage has an axis for each variable that the reduction uses, and for no other. It takes along the conditions
// that lead to the reduction, so the side of a select that is not taken still reads nothing.
#include "te/tensor/hoist_reductions.h"

#include <fmt/format.h>

#include <map>

#include "te/arith/interval.h"
#include "te/tensor/definition.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

constexpr int deepest_nesting_of_reductions = 64;

bool has_reduction(const std::vector<Expr>& exprs) { return !find_all(exprs, Op::reduce).empty(); }

// The variables that are in scope at some place in a formula, outermost first, and the condition under which that
// place is reached.
struct Surroundings {
  std::vector<ReduceRange> ranges = {};
  Expr reached = boolean(true);
  int depth = 0;

  Surroundings where(const Expr& condition) const { return {ranges, reached && condition, depth}; }
};

// What is evaluated only where the condition holds. A reduction's loops are no place to put a guard.
Expr lazily(const Expr& condition, const Expr& e) { return e->has_effect ? select(condition, e, zero(e->type)) : e; }

class Hoister {
 public:
  Hoister(const std::string& name, Location where) : name_(name), where_(where) {}

  // The same values, without reductions.
  std::vector<Expr> hoist_from(const std::vector<Expr>& exprs, const Surroundings& around) {
    if (!has_reduction(exprs)) return exprs;
    // guard_effects finds the conditions of each reduction. A guard means the same if it is evaluated lazily, so the
    // other effects can drop theirs again.
    const auto rule = [&](const Expr& /*original*/, const Expr& e) {
      if (e->op == Op::reduce) return hoisted(e, around.where(guard_of(e)));
      return is_effect(e->op) ? with_guard(e, boolean(true)) : e;
    };
    return Rewriter{rule, [](const Expr& e) { return !e->has_effect; }}(guard_effects(exprs, where_).roots);
  }

  // Does the same to the ranges themselves, and gives what surrounds the body of their loops.
  Surroundings enter(std::vector<ReduceRange>& ranges, Surroundings around) {
    for (ReduceRange& range : ranges) {
      if (std::ranges::any_of(around.ranges,
                              [&](const ReduceRange& outer) { return outer.axis.same_as(range.axis); })) {
        refuse(where_, {.cause = fmt::format("in {}, a reduction over {} stands inside another over it", name_,
                                             range.axis.name()),
                        .hint = "give the inner one a reduce_axis of its own"});
      }
      const std::vector<Expr> ends = hoist_from({range.begin, range.end}, around);
      range = {range.axis, ends[0], ends[1]};
      around.ranges.push_back(range);
    }
    return around;
  }

  void hoist_inside(Formula::Reduction& reduction, const Surroundings& around) {
    const Surroundings inside = enter(reduction.ranges, around);
    reduction.where = hoist_from({reduction.where}, inside)[0];
    reduction.values = hoist_from(reduction.values, inside.where(reduction.where));
  }

 private:
  // The results of one reduction share a stage, if they are needed under the same condition.
  Expr hoisted(const Expr& node, Surroundings around) {
    const auto& symbol = node->as<ReduceSymbol>();
    const std::pair key(node->symbol, around.reached.shared());
    if (const auto known = done_.find(key); known != done_.end()) return known->second[node->payload];
    if (++around.depth > deepest_nesting_of_reductions) {
      refuse(where_, {.cause = fmt::format("the reductions of {} are nested deeper than the limit of {}", name_,
                                           deepest_nesting_of_reductions),
                      .hint = "give some of them a compute of their own"});
    }
    Formula::Reduction reduction = symbol.reduction;
    hoist_inside(reduction, around);
    // A check or a call in the last step belongs with the reader, which does it only where it is needed.
    const Combiner whole = reduction.combiner;
    const bool reader_finishes = std::ranges::any_of(whole.finish, [](const Expr& e) { return e->has_effect; });
    if (reader_finishes) reduction.combiner.finish = whole.state;
    const std::vector<Expr> reads = as_stage(symbol.name, std::move(reduction), around);
    return (done_[key] = reader_finishes ? whole.results(reads) : reads)[node->payload];
  }

  // A range that has the same ends wherever it stands, and holds all the values that `range` may take.
  ReduceRange widest(const ReduceRange& range, const Surroundings& around) const {
    Facts facts;
    std::vector<Expr> variables;
    for (const ReduceRange& outer : around.ranges) {
      if (outer.axis.same_as(range.axis)) break;
      facts.bind(outer.axis, outer.begin, outer.end);
      variables.push_back(outer.axis);
    }
    const auto furthest = [&](const Expr& e, Side side) {
      if (is_over_sizes(e)) return e;
      const Expr bound = e->has_effect ? Expr() : relax(e, side, variables, facts);
      if (bound.defined()) return bound;
      refuse(where_, {.cause = fmt::format("in {}, an inner reduction uses {}, whose range has no bounds but in data",
                                           name_, range.axis.name()),
                      .hint = "give the inner reduction a compute of its own, with the shape that it needs"});
    };
    return {range.axis, furthest(range.begin, Side::low), furthest(range.end, Side::high)};
  }

  // A range that is used brings in the variables of its ends. `condition` gains what keeps a variable in its range.
  std::vector<ReduceRange> ranges_used(std::vector<Expr> exprs, const Surroundings& around, Expr& condition) const {
    std::vector<ReduceRange> used;
    for (auto range = around.ranges.rbegin(); range != around.ranges.rend(); ++range) {
      if (!any_uses(exprs, range->axis)) continue;
      used.insert(used.begin(), widest(*range, around));
      if (is_over_sizes(range->begin) && is_over_sizes(range->end)) continue;
      condition = range->begin <= range->axis && range->axis < range->end && condition;
      exprs.insert(exprs.end(), {range->begin, range->end});
    }
    return used;
  }

  // In select(j < 3, sum(a(k), k), 0) the condition uses j and the sum does not. One sum serves all j, and it is needed
  // if the condition holds for any of them. That is a reduction too.
  Expr for_any_other(const Expr& condition, const std::vector<ReduceRange>& own, const Surroundings& around) {
    Expr in_range = condition;
    std::vector<ReduceRange> others = ranges_used({condition}, around, in_range);
    std::erase_if(others, [&](const ReduceRange& range) {
      return std::ranges::any_of(own, [&](const ReduceRange& mine) { return mine.axis.same_as(range.axis); });
    });
    if (others.empty()) return condition;
    ExprMap renamed;
    std::vector<Axis> axes;
    for (const ReduceRange& range : others) {
      renamed[range.axis] = axes.emplace_back(reduce_axis(range.begin, range.end, range.axis.name()));
    }
    const Expr any = reduce_max(substitute(in_range, renamed), axes);
    return as_stage("needed", any->as<ReduceSymbol>().reduction, {around.ranges})[0];
  }

  // Defines the stage, and gives a read of each of its results.
  std::vector<Expr> as_stage(const std::string& kind, Formula::Reduction reduction, const Surroundings& around) {
    Expr needed = boolean(true);
    const std::vector<ReduceRange> used = ranges_used(Formula{.body = reduction}.expressions(), around, needed);
    needed = needed && for_any_other(around.reached, used, around);
    for (ReduceRange& range : reduction.ranges) {
      range = {range.axis, lazily(needed, range.begin), lazily(needed, range.end)};
    }
    reduction.where = needed && reduction.where;

    std::vector<DType> types;
    for (const Expr& result : reduction.combiner.finish) types.push_back(result->type);
    Formula formula{new_axes(used.size()), std::move(reduction)};
    std::vector<Expr> shape, indices;
    ExprMap own_axes;
    for (size_t d = 0; d < used.size(); ++d) {
      shape.push_back(used[d].extent());
      indices.push_back(used[d].axis - used[d].begin);
      own_axes[used[d].axis] = formula.axes[d] + used[d].begin;
    }
    formula.transform(substitution(std::move(own_axes)));

    const int number = ++count_by_kind_[kind];
    const std::string name = fmt::format("{}.{}{}", name_, kind, number == 1 ? "" : std::to_string(number));
    std::vector<Expr> reads;
    for (const Tensor& result : define_hoisted(name, shape, types, std::move(formula), where_)) {
      reads.push_back(read(result, indices));
    }
    return reads;
  }

  const std::string& name_;
  Location where_;
  std::map<std::string, int> count_by_kind_;
  // By a reduction and the condition under which it is needed.
  std::map<std::pair<std::shared_ptr<const Symbol>, std::shared_ptr<const Node>>, std::vector<Expr>> done_;
};

}  // namespace

Formula hoist_reductions(Formula formula, const std::string& name, const std::vector<Expr>& shape, Location where) {
  if (!has_reduction(formula.expressions())) return formula;
  Hoister hoister(name, where);
  Surroundings around;
  for (size_t d = 0; d < shape.size() && formula.is_per_element(); ++d) {
    around.ranges.push_back({formula.axes[d], integer(0), shape[d]});
  }
  if (auto* map = formula.as<Formula::Map>()) map->values = hoister.hoist_from(map->values, around);
  if (auto* reduction = formula.as<Formula::Reduction>()) hoister.hoist_inside(*reduction, around);
  if (auto* scan = formula.as<Formula::Scan>()) {
    scan->values = hoister.hoist_from(scan->values, around.where(scan->where));
  }
  if (auto* scatter = formula.as<Formula::Scatter>()) {
    const Surroundings inside = hoister.enter(scatter->ranges, around);
    scatter->targets = hoister.hoist_from(scatter->targets, inside);
    scatter->values = hoister.hoist_from(scatter->values, inside);
  }
  return formula;
}

}  // namespace taut::detail
