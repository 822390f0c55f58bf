#include "te/tensor/known_range.h"

#include <cmath>

#include "runtime/array.h"
#include "runtime/float_settings.h"
#include "te/tensor/wrapping.h"

namespace taut::detail {
namespace {

// These bound the work. Beyond them a range is wider than it need be, and never wrong.
constexpr int deepest_formula = 32;
constexpr int most_float_steps = 64;
constexpr size_t most_candidates = 8;
constexpr size_t most_forms = 6;

ConstantInterval limits_of_data(const Array& array) {
  if (array.dtype() == DType::boolean) return bounds_of_type(DType::boolean);
  return with_integer_type(array.dtype(), [&]<class T>(T /*zero*/) {
    T least = std::numeric_limits<T>::max(), greatest = std::numeric_limits<T>::min();
    for (const T value : array.values<T>()) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      // Quantized weights soon reach both ends.
      if (least == std::numeric_limits<T>::min() && greatest == std::numeric_limits<T>::max()) break;
    }
    return ConstantInterval{least, greatest};
  });
}

// Bounds on a float that is not NaN, as far as clamps give them.
struct FloatLimits {
  double min = -INFINITY, max = INFINITY;
};

FloatLimits float_limits(const Expr& e, int& steps_left) {
  if (--steps_left < 0) return {};
  const auto of = [&](size_t k) { return float_limits(e->operands[k], steps_left); };
  switch (e->op) {
    case Op::constant: return std::isnan(float_value(e)) ? FloatLimits{} : FloatLimits{float_value(e), float_value(e)};
    case Op::read: {
      const Formula& formula = e->as<Definition>().formula;
      return formula.is<Formula::Map>() ? float_limits(formula.values()[e->payload], steps_left) : FloatLimits{};
    }
    case Op::min:
    case Op::max: {
      const FloatLimits b = of(1);  // The bound of a clamp, before the steps run out on its value.
      const FloatLimits a = of(0);
      if (e->op == Op::min) return {std::min(a.min, b.min), std::min(a.max, b.max)};
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    }
    case Op::floor:
    case Op::ceil:
    case Op::round: {
      const FloatLimits a = of(0);
      return {std::floor(a.min), std::ceil(a.max)};
    }
    default: return {};
  }
}

// cast(i32, clamp(x, 0.0, 9.5)) lies in 0 to 9. Facts knows nothing of floats, so it is told.
void bound_casts_of_floats(const Expr& e, Facts& facts) {
  for (const Expr& cast : find_all({e}, Op::cast)) {
    if (!is_integer(cast->type) || !is_float(cast->operands[0]->type)) continue;
    const DefaultFloatSettings default_floats;
    int steps_left = most_float_steps;
    const FloatLimits real = float_limits(cast->operands[0], steps_left);
    const auto whole = [](double x) { return static_cast<Wide>(std::clamp(x, -0x1p65, 0x1p65)); };
    facts.bound(cast, {std::min<Wide>(whole(real.min), 0), std::max<Wide>(whole(real.max), 0)});  // NaN gives 0.
  }
}

// Every element of a tensor is the value of one of its cases, at a point where that case's facts hold.
struct Case {
  Facts facts;
  Expr value;
};

Case case_of(Facts facts, Expr value) {
  // In select(check(c), x, 0) the kernel stops unless c holds, so the value is x.
  while (value->op == Op::select && value->operands[0]->op == Op::check) {
    facts.assume(value->operands[0]);
    value = Expr(value->operands[1]);
  }
  bound_casts_of_floats(value, facts);
  return {std::move(facts), value};
}

// Whether a member of a combiner's state is only ever the one it had or the one that comes in.
bool only_chooses(const Expr& next, const Expr& state, const Expr& incoming) {
  const auto is_either = [&](const Expr& e) { return e.same_as(state) || e.same_as(incoming); };
  const std::vector<Expr>& operands = next->operands;
  if (next->op == Op::select) return is_either(operands[1]) && is_either(operands[2]);
  if (next->op == Op::min || next->op == Op::max) return is_either(operands[0]) && is_either(operands[1]);
  return is_either(next);
}

// The greatest of some values is one of them if there are any, and so is the least.
bool always_replaces_start(const Formula& formula, const Expr& next, const Expr& start) {
  const auto is_nonempty = [](const ReduceRange& range) { return Facts().proves(range.begin < range.end); };
  const bool any_value_wins = (next->op == Op::max && start.same_as(lowest(start->type))) ||
                              (next->op == Op::min && start.same_as(highest(start->type)));
  return any_value_wins && is_true(formula.where()) && std::ranges::all_of(formula.ranges(), is_nonempty);
}

// A reduction or a scatter that only chooses, as max and argmax do, ends with the state that it started with or with
// one of its values. Any other, such as a sum, has no cases.
std::vector<Case> cases_of_choice(const Formula& formula, const Facts& inside, int result) {
  const Combiner& combiner = formula.combiner();
  const Expr& finish = combiner.finish[result];
  const auto is_used = [&](const Expr& state) { return uses(finish, state); };
  if (std::ranges::count_if(combiner.state, is_used) != 1) return {};
  const size_t member = std::ranges::find_if(combiner.state, is_used) - combiner.state.begin();
  const Expr& next = combiner.combine[member];
  if (!only_chooses(next, combiner.state[member], combiner.incoming[member])) return {};

  const auto finished = [&](const Expr& state) { return substitute(finish, {{combiner.state[member], state}}); };
  const auto* scatter = formula.as<Formula::Scatter>();
  const Expr start = scatter ? read(scatter->base, as_exprs(formula.axes)) : combiner.identity[member];
  std::vector<Case> cases;
  if (!always_replaces_start(formula, next, start)) cases.push_back(case_of({}, finished(start)));
  cases.push_back(case_of(inside, finished(formula.values()[member])));
  return cases;
}

// None if the result is beyond this analysis.
std::vector<Case> cases_of(const Formula& formula, const std::vector<Expr>& shape, int result) {
  const Facts inside = facts_of(formula, shape);
  if (formula.is<Formula::Map>()) return {case_of(inside, formula.values()[result])};
  return cases_of_choice(formula, inside, result);
}

ConstantInterval limits_of_case(const Case& one) {
  ConstantInterval limits = one.facts.constant_bounds(one.value);
  const auto narrow_to = [&](const ConstantInterval& other) { limits = intersection(limits, other); };
  // A check may have bounded it as an i64.
  if (one.value->type != DType::u64) narrow_to(one.facts.constant_bounds(convert(DType::i64, one.value)));
  // Comparisons and choices turn on how their operands are related, which the limits of each do not tell.
  if (one.value->op != Op::select && one.value->type != DType::boolean) return limits;
  for (const Expr& form : inlined_forms_of(one.value)) {
    narrow_to(one.facts.constant_bounds(one.facts.simplify_value(one.facts.simplify(form))));
  }
  return limits;
}

// The least interval that holds them all. Its min is above its max if there is no case.
ConstantInterval limits_of_cases(const std::vector<Case>& cases) {
  ConstantInterval all{unbounded, -unbounded};
  for (const Case& one : cases) {
    const ConstantInterval limits = limits_of_case(one);
    all = {std::min(all.min, limits.min), std::max(all.max, limits.max)};
  }
  return all;
}

// The expressions of sizes that might bound a formula's values: n - 1 and n for each n that it mentions, and the bounds
// of what it reads.
std::vector<Expr> candidates_for_max(const Formula& formula, const std::vector<Expr>& shape) {
  std::vector<Expr> roots = formula.expressions();
  roots.insert(roots.end(), shape.begin(), shape.end());
  std::vector<Expr> candidates;
  const auto offer = [&](const Expr& e) {
    if (candidates.size() < most_candidates && !contains(candidates, e)) candidates.push_back(e);
  };
  for (const Expr& e : post_order(roots)) {
    if (e->op == Op::read && tensor_of(e)->known[e->payload].max.defined()) offer(tensor_of(e)->known[e->payload].max);
    if (e->type != DType::i64 || e->variables.empty() || !is_over_sizes(e) || e->has_effect) continue;
    const Expr exact = Facts().simplify(e);
    if (exact->op == Op::constant || exact->payload == may_wrap) continue;
    offer(Facts().simplify(exact - 1));
    offer(exact);
  }
  return candidates;
}

// The least of the candidates that bounds every case. Null if none does.
Expr symbolic_max(const std::vector<Case>& cases, const std::vector<Expr>& candidates) {
  Expr best;
  for (const Expr& bound : candidates) {
    if (best.defined() && !Facts().proves_at_most(bound, best)) continue;
    const auto is_bounded = [&](const Case& one) { return one.facts.proves(convert(DType::i64, one.value) <= bound); };
    if (std::ranges::all_of(cases, is_bounded)) best = bound;
  }
  return best;
}

// Replaces each read of a tensor that holds only one value.
Expr fold_constant_reads(const Expr& e) {
  return rewrite(e, [](const Expr& node) {
    if (node->op != Op::read || is_float(node->type)) return node;
    const ConstantInterval& limits = node->as<Definition>().known[node->payload].limits;
    return limits.min == limits.max ? integer(static_cast<int64_t>(limits.min), node->type) : node;
  });
}

KnownRange from_zero_to(const Expr& last) {
  return {{0, std::max<Wide>(Facts().constant_bounds(last).max, 0)}, Facts().simplify(last)};
}

bool can_inline(const Expr& read) {
  const Formula& formula = read->as<Definition>().formula;
  if (is_float(read->type) || !formula.is<Formula::Map>()) return false;
  const Expr& value = formula.values()[read->payload];
  return value->depth <= deepest_formula && !value->has_call && !value->has_check;
}

}  // namespace

KnownRange infer_range(const Definition& definition, int result) {
  const DType type = definition.types[result];
  const Formula& formula = definition.formula;
  const KnownRange anything{bounds_of_type(type)};
  if (is_float(type) || formula.is<Formula::Extern>() || formula.is<Formula::Placeholder>()) return anything;
  if (formula.is<Formula::Scan>() || formula.is<Formula::States>()) return anything;
  if (const auto* round = formula.as<Formula::Round>()) return from_zero_to(round->range.end - 1);
  if (formula.is<Formula::Recurrence>()) return from_zero_to(formula.ranges()[0].end);
  if (const auto* constant = formula.as<Formula::Constant>()) {
    return constant->data.size() > 0 ? KnownRange{limits_of_data(constant->data)} : anything;
  }
  const auto is_deep = [](const Expr& e) { return e->depth > deepest_formula; };
  if (std::ranges::any_of(formula.expressions(), is_deep)) return anything;

  const std::vector<Case> cases = cases_of(mark_wrapping(formula, definition.shape), definition.shape, result);
  const ConstantInterval limits = limits_of_cases(cases);
  // There is no case at all, or the facts contradict each other, as those of an empty tensor do.
  if (limits.min > limits.max || !limits.within(anything.limits)) return anything;
  if (type == DType::boolean || type == DType::u64) return {limits};
  return {limits, symbolic_max(cases, candidates_for_max(formula, definition.shape))};
}

std::vector<Expr> inlined_forms_of(const Expr& e) {
  std::vector<Expr> forms{fold_constant_reads(e)};
  while (forms.size() < most_forms && forms.back()->depth <= deepest_formula) {
    std::vector<Expr> reads = find_all({forms.back()}, Op::read);
    std::erase_if(reads, [](const Expr& read) { return !can_inline(read); });
    if (reads.empty() || reads.size() > most_forms) break;
    // The newest goes first, so that no tensor is written out in one place and still read in another.
    const Tensor newest = tensor_of(std::ranges::max(reads, {}, [](const Expr& read) { return read->symbol->id; }));
    const Formula formula = mark_wrapping(newest->formula, newest.shape());
    const auto written_out = [&](const Expr& node) {
      if (node->op != Op::read || !tensor_of(node).same_as(newest)) return node;
      return substitute(formula.values()[newest.result()], pair_up(as_exprs(formula.axes), indices_of(node)));
    };
    forms.push_back(fold_constant_reads(rewrite(forms.back(), written_out)));
  }
  return forms;
}

}  // namespace taut::detail
