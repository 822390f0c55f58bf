// An inlined stage has no loops to run. It is computed wherever a nest reads it, directly or through other inlined
// stages, and once for each distinct element that an iteration reads:
//
//   for i, j, k: C(i, j) += E(i, k) * B(k, j)      with E inlined, computes each of its elements once for every j
//
// Reads that only data decides on are left out, so the count errs on the low side.
#include "explain/inlined_work.h"

#include <unordered_set>

#include "explain/loop_interpreter.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// A factor is plain to see long before this many.
constexpr size_t most_reads_per_nest = 1024;

// A stage that only moves elements about, as a transpose or a pad does, costs nothing to repeat.
bool does_arithmetic(const StageData& stage) {
  std::vector<Expr> waiting = stage.formula.values();
  std::unordered_set<Expr> seen;
  while (!waiting.empty()) {
    const Expr value = waiting.back();
    waiting.pop_back();
    if (!seen.insert(value).second || value->op == Op::read) continue;
    if (value->op == Op::select) {
      waiting.insert(waiting.end(), {value->operands[1], value->operands[2]});
    } else if (value->op == Op::cast) {
      waiting.push_back(value->operands[0]);
    } else if (value->has_data) {
      return true;
    }
  }
  return false;
}

// Exact within the work limit, and otherwise the mean of a sample.
double points_in(const Context& context, const Sizes& sizes, int64_t work_limit) {
  constexpr int draws = 1024;
  LoopInterpreter interpreter({context}, sizes);
  double points = 0;
  if (interpreter.run({}, work_limit, [&](int64_t /*position*/) { ++points; }) == 1) return points;
  std::mt19937_64 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same schedule always gets the same report.
  points = 0;
  for (int k = 0; k < draws; ++k) points += interpreter.draw(random) / draws;
  return points;
}

class InlinedReads {
 public:
  InlinedReads(const Nest& nest, const ScheduleData& schedule) : schedule_(schedule) {
    const StageData& stage = *nest.realization->stage;
    const Formula& formula = stage.formula;
    Rewriter to_loops = substitution(nest.axes);
    add(to_loops(formula.targets()), boolean(true), stage);
    add(to_loops(formula.values()), to_loops(formula.where()), stage);
    size_t next = 0;
    while (next < reads_.size()) {  // The list grows on the way.
      const auto [read, guard] = reads_[next++];
      const StageData& source = schedule.stage_of(tensor_of(read));
      const ExprMap axes = pair_up(as_exprs(source.formula.axes), indices_of(read));
      add({substitute(source.formula.values()[read->payload], axes)}, guard, source);
    }
  }

  // Each distinct read, over the nest's loops, with a condition under which it happens.
  const std::vector<std::pair<Expr, Expr>>& reads() const { return reads_; }

 private:
  void add(const std::vector<Expr>& values, const Expr& outer_guard, const StageData& reader) {
    for (const auto& [lazy, guarded] : guard_effects(values, reader.definition->where).effects) {
      if (lazy->op != Op::read || !schedule_.stage_of(tensor_of(lazy)).is_inlined()) continue;
      const Expr guard = outer_guard && guard_of(guarded);
      std::vector<Expr> indices = indices_of(lazy);
      for (Expr& index : indices) index = no_facts_.simplify_around_effects(index);
      const Expr element = read(tensor_of(lazy), indices);
      if (guard->has_data || reads_.size() >= most_reads_per_nest || !seen_.insert(element).second) continue;
      reads_.emplace_back(element, guard);
    }
  }

  const ScheduleData& schedule_;
  Facts no_facts_;
  std::vector<std::pair<Expr, Expr>> reads_;
  std::unordered_set<Expr> seen_;
};

}  // namespace

std::vector<std::pair<const StageData*, double>> recompute_factors_of_inlined(const Plan& plan, const Sizes& sizes,
                                                                              int64_t work_limit) {
  std::unordered_map<const StageData*, double> computed;
  for (const StageData* stage : plan.order) {
    if (stage->is_inlined() && does_arithmetic(*stage)) computed.emplace(stage, 0);
  }
  if (computed.empty()) return {};

  for (const Realization& realization : plan.realizations) {
    for (const Nest& nest : realization.nests) {
      const bool copies_base = realization.stage->formula.is<Formula::Scatter>() && nest.kind == Nest::Kind::map;
      if (copies_base) continue;
      const InlinedReads inlined(nest, plan.schedule);
      std::unordered_map<Expr, double> points_by_guard;
      for (const auto& [read, guard] : inlined.reads()) {
        const auto total = computed.find(&plan.schedule.stage_of(tensor_of(read)));
        if (total == computed.end()) continue;
        if (!points_by_guard.contains(guard)) {
          Context context = LoopLevel{&nest, nest.loops.size()}.context().with_window_guards();
          context.guards.push_back(guard);
          points_by_guard[guard] = points_in(context, sizes, work_limit / 256);
        }
        total->second += points_by_guard[guard];
      }
    }
  }

  std::vector<std::pair<const StageData*, double>> factors;
  for (const StageData* stage : plan.order) {
    if (!computed.contains(stage)) continue;
    double elements = rounds_of(*stage, plan.schedule, sizes);
    for (const int64_t extent : sizes.values_of(stage->definition->shape)) elements *= static_cast<double>(extent);
    factors.emplace_back(stage, computed[stage] / std::max(elements, 1.0));
  }
  return factors;
}

}  // namespace taut::detail
