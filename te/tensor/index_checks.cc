// The simplifier proves nearly all indices, and isl is asked about the rest.
#include "te/tensor/index_checks.h"

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "runtime/refuse.h"
#include "te/arith/exact.h"
#include "te/expr/print.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// For each question to isl. It is no option, because what is checked is part of what a program means.
constexpr int64_t index_proof_operations = 20'000;

// The axes of a tensor on which an index is not proved to be in range.
using DoubtfulAxes = std::set<size_t>;

// The loops of a definition as it is written: its own axes, unless it is a scatter, and then its reduction axes.
std::vector<ReduceRange> loops_as_written(const Formula& formula, const std::vector<Expr>& shape) {
  std::vector<ReduceRange> loops;
  if (formula.is_per_element()) {
    for (size_t d = 0; d < shape.size(); ++d) loops.push_back({formula.axes[d], integer(0), shape[d]});
  }
  loops.insert(loops.end(), formula.ranges().begin(), formula.ranges().end());
  return loops;
}

// A range is evaluated even where other loops are empty, so only those that it depends on are known to run.
std::vector<ReduceRange> loops_that_range_uses(const ReduceRange& range, const std::vector<ReduceRange>& loops) {
  std::vector<Expr> bounds{range.begin, range.end};
  std::vector<ReduceRange> used;
  for (const ReduceRange& loop : std::views::reverse(loops)) {
    if (!any_uses(bounds, loop.axis)) continue;
    used.insert(used.begin(), loop);
    bounds.insert(bounds.end(), {loop.begin, loop.end});
  }
  return used;
}

// Whether it is at the round of a recurrence of no steps, and so never happens.
bool is_in_no_round(const Expr& read) {
  return std::ranges::any_of(find_all({read}, Op::read), [](const Expr& inner) {
    const auto* round = tensor_of(inner)->formula.as<Formula::Round>();
    return round && round->range.end.as_int() == 0;
  });
}

// Proves, refuses and checks the accesses of one kind inside some loops. `verb` is "reads" or "writes".
class IndexChecker {
 public:
  IndexChecker(const Definition& definition, std::vector<ReduceRange> loops, std::string_view verb)
      : definition_(definition), loops_(std::move(loops)), verb_(verb) {
    for (const ReduceRange& loop : loops_) facts_.bind(loop.axis, loop.begin, loop.end);
  }

  // Of a read whose guard says where it happens.
  DoubtfulAxes doubtful_axes(const Expr& guarded) const {
    const Expr read = facts_.simplify(guarded);
    if (read->op != Op::read) return {};  // It never happens.
    const Facts inside = facts_.assuming(guard_of(read));
    const std::vector<Expr> indices = indices_of(read);
    DoubtfulAxes doubtful;
    for (size_t d = 0; d < indices.size(); ++d) {
      const Expr claim = inside.simplify_around_effects(lies_within({indices[d]}, {tensor_of(read).shape()[d]}));
      if (!is_true(claim) && (claim->has_data || !proves_exactly(read, claim))) doubtful.insert(d);
    }
    return doubtful;
  }

  // True, or else stops the kernel with an error that gives the indices and the shape.
  Expr check_of(const Tensor& tensor, const std::vector<Expr>& indices, const DoubtfulAxes& axes) const {
    std::vector<Expr> conditions;
    for (const size_t d : axes) conditions.push_back(lies_within({indices[d]}, {tensor.shape()[d]}));
    const std::string fields = fmt::to_string(fmt::join(std::vector<std::string_view>(indices.size(), "{}"), ", "));
    const std::string cause = fmt::format("{0} {1} {2}({3}), which is out of range: its shape is ({3})",
                                          escape_braces(definition_.name), verb_, escape_braces(tensor.name()), fields);
    std::vector<Expr> details = indices;
    details.insert(details.end(), tensor.shape().begin(), tensor.shape().end());
    return check(conjunction(conditions), {definition_.where, {cause}}, details);
  }

 private:
  bool proves_exactly(const Expr& read, const Expr& claim) const {
    // isl's loops start at 0, so k in begin..end becomes begin + k.
    IterationDomain domain;
    ExprMap from_zero;
    for (const ReduceRange& loop : loops_) {
      domain.loops.push_back({loop.axis, substitute(loop.end - loop.begin, from_zero)});
      from_zero[loop.axis] = substitute(loop.begin, from_zero) + loop.axis;
    }
    domain.guards = conjuncts(substitute(guard_of(read), from_zero));
    const Decision decision = decide(domain, substitute(claim, from_zero), index_proof_operations);
    if (decision.answer == Answer::no && !depends_on_sizes(read, claim) && !is_in_no_round(read)) {
      ExprMap point;
      for (const auto& [variable, value] : decision.counterexample) point[variable] = integer(value);
      refuse_access(tensor_of(read), substitution(point)(substitution(from_zero)(indices_of(read))));
    }
    return decision.answer == Answer::yes;
  }

  // A read that fails only for some sizes is fine for the others, so it gets a check and no refusal.
  bool depends_on_sizes(const Expr& read, const Expr& claim) const {
    const auto runs_over_sizes = [&](const ReduceRange& loop) {
      return uses(read, loop.axis) && (uses_size(loop.begin) || uses_size(loop.end));
    };
    return uses_size(claim) || uses_size(guard_of(read)) || std::ranges::any_of(loops_, runs_over_sizes);
  }

  [[noreturn]] void refuse_access(const Tensor& tensor, const std::vector<Expr>& indices) const {
    refuse(definition_.where, {fmt::format("{} {} {}{}, which is out of range", definition_.name, verb_, tensor.name(),
                                           shape_text(indices)),
                               fmt::format("shape of {}: {}", tensor.name(), shape_text(tensor.shape())),
                               "guard it with select, or clamp the index"});
  }

  const Definition& definition_;
  std::vector<ReduceRange> loops_;
  std::string_view verb_;
  Facts facts_;
};

// All that an iteration of the innermost loop evaluates. The values are needed only where `where` holds.
std::vector<Expr> evaluated_in_body(const Formula& formula) {
  std::vector<Expr> roots = formula.targets();
  roots.push_back(formula.where());
  for (const Expr& value : formula.values()) roots.push_back(select(formula.where(), value, zero(value->type)));
  return roots;
}

}  // namespace

Formula check_indices(Formula formula, const Definition& definition) {
  const std::vector<ReduceRange> loops = loops_as_written(formula, definition.shape);
  const IndexChecker reads(definition, loops, "reads");

  // One read may stand in several places, under different conditions. It is checked in all if it is doubtful in one.
  std::unordered_map<Expr, DoubtfulAxes> doubtful;
  const auto examine = [&](const IndexChecker& checker, const std::vector<Expr>& roots) {
    for (const auto& [original, guarded] : guard_effects(roots, definition.where).effects) {
      if (original->op == Op::read) doubtful[original].merge(checker.doubtful_axes(guarded));
    }
  };
  for (const ReduceRange& range : formula.ranges()) {
    if (!range.begin->has_data && !range.end->has_data) continue;
    examine(IndexChecker(definition, loops_that_range_uses(range, loops), "reads"), {range.begin, range.end});
  }
  examine(reads, evaluated_in_body(formula));
  if (const auto* scan = formula.as<Formula::Scan>()) {  // It starts even if it has no steps.
    std::vector<ReduceRange> others = loops;
    others.erase(others.begin() + scan->axis);
    examine(IndexChecker(definition, others, "reads"), scan->initial);
  }

  // A scatter's write is in range where a read of its base at the same indices would be.
  auto* scatter = formula.as<Formula::Scatter>();
  std::optional<IndexChecker> writes;
  DoubtfulAxes doubtful_targets;
  if (scatter) {
    const Expr write = guard_effects({read(scatter->base, scatter->targets)}, definition.where).roots[0];
    doubtful_targets = writes.emplace(definition, loops, "writes").doubtful_axes(write);
  }

  const auto with_check = [&](const Expr& original, const Expr& e) {
    const auto axes = doubtful.find(original);
    if (axes == doubtful.end() || axes->second.empty()) return e;
    return select(reads.check_of(tensor_of(e), indices_of(e), axes->second), e, zero(e->type));
  };
  formula.transform({.rule = with_check, .skip = [](const Expr& e) { return !e->has_data; }});
  if (writes && !doubtful_targets.empty()) {
    const Expr is_inside = writes->check_of(scatter->base, scatter->targets, doubtful_targets);
    for (const size_t d : doubtful_targets) scatter->targets[d] = select(is_inside, scatter->targets[d], 0);
  }
  return formula;
}

}  // namespace taut::detail
