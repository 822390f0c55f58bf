// A read reaches the box of its indices' ranges. That is far too much where an index jumps, so the domain is first cut
// at the jumps. For A(i / 100, i % 100) with i in 90..109:
//
//   as one piece    A[0:2, 0:100]
//   cut at 100      A[0:1, 90:100] and A[1:2, 0:10]
#include "graph/boxes/stage_reads.h"

#include <cmath>

#include "graph/boxes/box_set.h"
#include "te/tensor/guards.h"
#include "te/tensor/wrapping.h"

namespace taut::detail {
namespace {

using Domain = std::vector<ValueRange>;

// An index that wraps more often than this reads nearly all of its box anyway.
constexpr double most_jumps = 32;
constexpr int most_cuts = 64;

std::vector<Expr> switches_in(const std::vector<Expr>& roots) {
  std::vector<Expr> switches;
  for (const Expr& e : post_order(roots)) {
    if (is_comparison(e->op)) switches.push_back(e);
    if (e->op == Op::mod && !is_float(e->type)) switches.push_back(make(Op::div, e->operands));
  }
  return switches;
}

// Moves the end of a domain, from the first value of a variable at which a switch changes, into a new one.
std::optional<Domain> cut_at_change(const Expr& switch_value, const std::vector<Expr>& variables, Domain& domain) {
  const auto at = [&](size_t k, double value) {
    RangeFinder finder(variables, domain);
    finder.bind(variables[k], {value, value});
    return finder.of(switch_value);
  };
  for (size_t k = 0; k < domain.size(); ++k) {
    if (!uses(switch_value, variables[k])) continue;
    double same = domain[k].low, other = domain[k].high;
    const ValueRange first = at(k, same);
    if (at(k, other) == first) continue;
    while (other - same > 1) {
      const double middle = std::floor((same + other) / 2);
      (at(k, middle) == first ? same : other) = middle;
    }
    Domain rest = domain;
    domain[k].high = same;
    rest[k].low = other;
    return rest;
  }
  return {};
}

// A windowed stage is as good as one that reads each of the elements that it says it needs.
Formula as_reads_of_windows(const Formula& formula) {
  Formula::Reduction reduction{{}, {}, boolean(true), {}};
  auto need = formula.values().begin();
  for (const Tensor& input : formula.whole_inputs()) {
    std::vector<Expr> indices;
    for (int d = 0; d < input.rank(); ++d, need += 2) {
      indices.push_back(reduction.ranges.emplace_back(ReduceRange{new_axis("needed"), need[0], need[1]}).axis);
    }
    reduction.values.push_back(read(input, indices));
  }
  return {formula.axes, reduction};
}

}  // namespace

StageReads::StageReads(const Tensor& stage) : stage(stage) {
  Formula written = stage->formula;
  if (written.takes_windows()) written = as_reads_of_windows(written);
  const Formula formula = mark_wrapping(written, stage.shape());
  whole_inputs = formula.whole_inputs();
  ranges = formula.ranges();
  variables = as_exprs(formula.axes);
  std::vector<Expr> roots = formula.targets();
  for (const ReduceRange& range : ranges) {
    variables.push_back(range.axis);
    roots.insert(roots.end(), {range.begin, range.end});
  }
  roots.insert(roots.end(), formula.initial().begin(), formula.initial().end());
  roots.push_back(formula.where());
  for (const Expr& value : formula.values()) roots.push_back(select(formula.where(), value, zero(value->type)));

  // A range's own reads happen even where it is empty, so only the stage's axes are known to run.
  Facts facts;
  for (size_t d = 0; d < formula.axes.size(); ++d) facts.bind(formula.axes[d], integer(0), stage.shape()[d]);
  for (const auto& [original, guarded] : guard_effects(roots, stage->where).effects) {
    if (guarded->op != Op::read) continue;
    std::vector<Expr> operands;
    for (const Expr& operand : guarded->operands) operands.push_back(facts.simplify_value(operand));
    reads.push_back({tensor_of(guarded), operands[0], {operands.begin() + 1, operands.end()}, switches_in(operands)});
  }
  if (const auto* scatter = formula.as<Formula::Scatter>()) {
    reads.push_back({scatter->base, boolean(true), as_exprs(formula.axes), {}});
    whole_inputs.clear();
  }
}

std::vector<ValueRange> StageReads::domain_of(const Box& box) const {
  Domain domain;
  for (size_t d = 0; d < stage->formula.axes.size(); ++d) {
    domain.push_back({static_cast<double>(box.begin[d]), static_cast<double>(box.end[d] - 1)});
  }
  if (const auto* scan = stage->formula.as<Formula::Scan>()) {
    const auto last = static_cast<double>(whole_box(stage).end[scan->axis] - 1);
    ValueRange& steps = domain[scan->axis];
    steps = scan->reverse ? ValueRange{steps.low, last} : ValueRange{0, steps.high};
  }
  for (const ReduceRange& range : ranges) {
    constexpr double farthest = 0x1p52;
    RangeFinder finder(variables, domain);
    const double low = std::clamp(finder.of(range.begin).low, -farthest, farthest);
    domain.push_back({low, std::clamp(finder.of(range.end).high - 1, low, farthest)});
  }
  return domain;
}

void StageReads::add_reached(const GuardedRead& read, const Domain& domain, std::vector<Box>& reached) const {
  std::vector<Domain> pieces{domain};
  for (int cuts = 0; !pieces.empty();) {
    RangeFinder finder(variables, pieces.back());
    const bool happens = finder.of(read.guard).high == 1;
    std::optional<Domain> rest;
    for (size_t k = 0; happens && !rest && cuts < most_cuts && k < read.switches.size(); ++k) {
      const ValueRange values = finder.of(read.switches[k]);
      if (values.low == values.high || values.high - values.low > most_jumps) continue;
      rest = cut_at_change(read.switches[k], variables, pieces.back());
    }
    if (rest) {
      ++cuts;
      pieces.insert(pieces.end() - 1, *rest);
      continue;
    }
    pieces.pop_back();
    if (!happens) continue;
    Box box;
    for (size_t d = 0; d < read.indices.size(); ++d) {
      const ValueRange index = finder.of(read.indices[d]);
      const auto extent = static_cast<double>(read.source.shape()[d]->payload);
      box.begin.push_back(static_cast<int64_t>(std::clamp(index.low, 0.0, extent)));
      box.end.push_back(static_cast<int64_t>(std::clamp(index.high + 1, 0.0, extent)));
    }
    add_box(reached, std::move(box));
  }
}

}  // namespace taut::detail
