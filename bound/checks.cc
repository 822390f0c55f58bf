#include "bound/checks.h"

#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "bound/exact.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/tensor/guards.h"
#include "te/tensor/wrapping.h"

namespace taut::detail {
namespace {

class IndexChecker {
 public:
  IndexChecker(const Formula& formula, const Definition& definition, int64_t operation_limit)
      : definition_(definition), operation_limit_(operation_limit) {
    if (!formula.is<Formula::Scatter>()) {
      for (size_t d = 0; d < formula.axes.size(); ++d) {
        ranges_.push_back({formula.axes[d], integer(0), definition.shape[d]});
      }
    }
    ranges_.insert(ranges_.end(), formula.ranges().begin(), formula.ranges().end());
  }

  // Notes the axes on which reads under these roots may leave their tensors.
  void examine(const std::vector<Expr>& roots, const std::vector<ReduceRange>& around) {
    Facts facts;
    for (const ReduceRange& range : around) facts.bind(range.axis, range.begin, range.end);
    for (const auto& [original, guarded] : guard_effects(roots, definition_.where).effects) {
      if (original->op != Op::read) continue;
      const Expr simplified = facts.simplify(guarded);
      if (simplified->op != Op::read) continue;
      doubtful_[original].merge(doubtful_axes(simplified, facts, around, "reads"));
    }
  }

  // A range is evaluated even where other loops are empty, so only those that it uses are known to run.
  void examine_range(const ReduceRange& range) {
    std::vector<Expr> bounds{range.begin, range.end};
    std::vector<ReduceRange> around;
    for (const ReduceRange& other : std::views::reverse(ranges_)) {
      if (!any_uses(bounds, other.axis)) continue;
      around.insert(around.begin(), other);
      bounds.insert(bounds.end(), {other.begin, other.end});
    }
    if (range.begin->has_data || range.end->has_data) examine({range.begin, range.end}, around);
  }

  std::set<size_t> doubtful_axes(const Expr& read, const Facts& facts, const std::vector<ReduceRange>& around,
                                 std::string_view verb) const {
    const Facts inside = facts.assuming(guard_of(read));
    const std::vector<Expr> indices = indices_of(read);
    std::set<size_t> doubtful;
    for (size_t d = 0; d < indices.size(); ++d) {
      const Expr claim = inside.simplify_around_effects(lies_within({indices[d]}, {tensor_of(read).shape()[d]}));
      if (!is_true(claim) && (claim->has_data || !proves_exactly(read, claim, around, verb))) doubtful.insert(d);
    }
    return doubtful;
  }

  // The condition that a read is inside its tensor, as a check.
  Expr check_of(const Tensor& tensor, const std::vector<Expr>& indices, const std::set<size_t>& axes,
                std::string_view verb) const {
    std::vector<Expr> conditions;
    for (const size_t d : axes) conditions.push_back(lies_within({indices[d]}, {tensor.shape()[d]}));
    const std::string fields = fmt::to_string(fmt::join(std::vector<std::string_view>(indices.size(), "{}"), ", "));
    std::vector<Expr> details = indices;
    details.insert(details.end(), tensor.shape().begin(), tensor.shape().end());
    return check(conjunction(conditions),
                 {definition_.where,
                  {fmt::format("{0} {1} {2}({3}), which is out of range: its shape is ({3})",
                               escape_braces(definition_.name), verb, escape_braces(tensor.name()), fields)}},
                 details);
  }

  Expr checked(const Expr& original, const Expr& rebuilt) const {
    const auto axes = doubtful_.find(original);
    if (axes == doubtful_.end() || axes->second.empty()) return rebuilt;
    return select(check_of(tensor_of(rebuilt), indices_of(rebuilt), axes->second, "reads"), rebuilt,
                  zero(rebuilt->type));
  }

  const std::vector<ReduceRange>& ranges() const { return ranges_; }

 private:
  bool proves_exactly(const Expr& read, const Expr& claim, const std::vector<ReduceRange>& around,
                      std::string_view verb) const {
    Context context;
    ExprMap values;
    std::vector<Expr> involved{claim, guard_of(read)};
    for (const ReduceRange& range : around) {
      context.loops.push_back({range.axis, substitute(range.end - range.begin, values)});
      values[range.axis] = substitute(range.begin, values) + range.axis;
      if (uses(read, range.axis)) involved.insert(involved.end(), {range.begin, range.end});
    }
    context.guards = conjuncts(substitute(guard_of(read), values));
    const Decision decision = decide(context, substitute(claim, values), operation_limit_);

    if (decision.answer != Answer::no || std::ranges::any_of(involved, uses_size)) {
      return decision.answer == Answer::yes;
    }
    ExprMap point;
    for (const auto& [variable, value] : decision.counterexample) point[variable] = integer(value);
    const Tensor tensor = tensor_of(read);
    const std::vector<Expr> indices = substitution(point)(substitution(values)(indices_of(read)));
    refuse(definition_.where, {fmt::format("{} {} {}{}, which is out of range", definition_.name, verb, tensor.name(),
                                           shape_text(indices)),
                               fmt::format("shape of {}: {}", tensor.name(), shape_text(tensor.shape())),
                               "guard it with select, or clamp the index"});
  }

  const Definition& definition_;
  int64_t operation_limit_;
  std::vector<ReduceRange> ranges_;
  std::unordered_map<Expr, std::set<size_t>> doubtful_;
};

}  // namespace

Formula check_indices(Formula formula, const Definition& definition, int64_t operation_limit) {
  IndexChecker checker(formula, definition, operation_limit);
  for (const ReduceRange& range : formula.ranges()) checker.examine_range(range);
  std::vector<Expr> roots = formula.targets();
  roots.push_back(formula.where());
  for (const Expr& value : formula.values()) roots.push_back(select(formula.where(), value, zero(value->type)));
  checker.examine(roots, checker.ranges());

  std::set<size_t> doubtful_targets;
  auto* scatter = formula.as<Formula::Scatter>();
  if (scatter) {
    const Facts facts = facts_of(formula, definition.shape);
    const Expr write = guard_effects({read(scatter->base, scatter->targets)}, definition.where).roots[0];
    doubtful_targets = checker.doubtful_axes(facts.simplify(write), facts, checker.ranges(), "writes");
  }
  formula.transform({[&](const Expr& original, const Expr& rebuilt) { return checker.checked(original, rebuilt); },
                     [](const Expr& e) { return !e->has_data; }});
  if (doubtful_targets.empty()) return formula;
  const Expr is_inside = checker.check_of(scatter->base, scatter->targets, doubtful_targets, "writes");
  for (const size_t d : doubtful_targets) scatter->targets[d] = select(is_inside, scatter->targets[d], 0);
  return formula;
}

}  // namespace taut::detail
