// A stage belongs to a recurrence's body if it depends on the round other than through the recurrence's results. That
// follows from the graph alone, so a cache of a state is in the body, and a table that the body defines from constants
// is not:
//
//   table = ...                   table = ...
//   gates = f(state, table)       for t in 0..steps:
//   next  = g(gates)                gates = ...;  next = ...
#include "schedule/recurrences.h"

#include <fmt/format.h>

#include <ranges>

#include "runtime/refuse.h"

namespace taut::detail {
namespace {

const Formula::Recurrence* recurrence_of(const StageData& stage) { return stage.formula.as<Formula::Recurrence>(); }

// The rounds on which each stage depends, by their ids. An inner recurrence has the newer one.
using OpenRounds = std::map<int64_t, const Definition*>;

std::unordered_map<const StageData*, OpenRounds> open_rounds(const ScheduleData& schedule,
                                                             const std::vector<const StageData*>& order) {
  std::unordered_map<const StageData*, OpenRounds> open;
  if (std::ranges::none_of(order, &StageData::is_round)) return open;
  for (const StageData* stage : order) {
    OpenRounds own;
    if (stage->is_round()) own.emplace(stage->definition->id, stage->definition.get());
    for (const Tensor& source : stage->formula.sources()) own.merge(OpenRounds(open.at(&schedule.stage_of(source))));
    if (const auto* recurrence = recurrence_of(*stage)) own.erase(recurrence->round()->id);
    open.emplace(stage, std::move(own));
  }
  return open;
}

void mark_as_state(ScheduleData& schedule, const Tensor& tensor, const Tensor& states, const StageData& recurrence) {
  StageData& stage = schedule.stage_of(tensor);
  if (stage.computed_into) {
    refuse(recurrence.definition->where,
           {.cause = fmt::format("two recurrences of this schedule have {} as a state", tensor.name()),
            .hint = "schedule a graph and its rewritten form apart"});
  }
  stage.computed_into = states.shared().get();
}

// state(i) = states(round, i) only picks a slice.
bool is_present_state(const ScheduleData& schedule, const StageData& stage) {
  const std::vector<Tensor> sources = stage.formula.sources();
  return sources.size() == 2 && schedule.stage_of(sources[0]).is_round() && sources[1]->formula.is<Formula::States>();
}

void place_in(StageData& stage, const StageData& recurrence) {
  const auto keep_inside = [&](Directed<Placement>& place) {
    const Placement each_round{Placement::Kind::at, recurrence.definition.get(), recurrence.leaves[0].axis};
    if (place.value.kind == Placement::Kind::root) place.value = each_round;
    const auto* host = place.value.stage ? place.value.stage->formula.as<Formula::Recurrence>() : nullptr;
    if (!host || host->round()->id >= recurrence_of(recurrence)->round()->id) return;
    refuse(place.where, {.cause = fmt::format("{} has a new value in each round of {}, so it cannot be outside that",
                                              stage.name(), recurrence.name()),
                         .hint = "drop this directive"});
  };
  stage.recurrence = recurrence.definition.get();
  keep_inside(stage.computed);
  if (stage.stored) keep_inside(*stage.stored);
}

}  // namespace

void prepare_recurrences(ScheduleData& schedule, Location where) {
  const std::vector<const StageData*> order = schedule.in_order();
  const auto open = open_rounds(schedule, order);
  if (open.empty()) return;
  for (const Tensor& output : schedule.outputs) {
    const OpenRounds& rounds = open.at(&schedule.stage_of(output));
    if (rounds.empty()) continue;
    refuse(where, {.cause = fmt::format("{} depends on {}, and so has a value only inside a round", output.name(),
                                        rounds.begin()->second->name),
                   .hint = "use the results of recur; with .keep_rounds = true, its body may return any tensor"});
  }

  std::unordered_set<Tensor> taken_as_arrays;
  for (const StageData* stage : order) {
    if (const auto* call = stage->formula.as<Formula::Extern>()) {
      taken_as_arrays.insert(call->inputs.begin(), call->inputs.end());
    }
    const auto* recurrence = recurrence_of(*stage);
    for (size_t k = 0; recurrence && k < recurrence->states().size(); ++k) {
      const Tensor& states = recurrence->states()[k];
      mark_as_state(schedule, states->formula.whole_inputs()[0], states, *stage);
      mark_as_state(schedule, recurrence->next()[k], states, *stage);
    }
  }
  for (const StageData* stage : order) {
    if (stage->computed_into || taken_as_arrays.contains(stage->tensor()) || !is_present_state(schedule, *stage)) {
      continue;
    }
    schedule.stage_of(stage->tensor()).computed.value.kind = Placement::Kind::inlined;
  }
}

std::unordered_map<const StageData*, const StageData*> recurrences_around(const ScheduleData& schedule,
                                                                          const std::vector<const StageData*>& order) {
  std::unordered_map<const Definition*, const StageData*> by_round;
  for (const StageData* stage : order) {
    if (const auto* recurrence = recurrence_of(*stage)) by_round[recurrence->round().shared().get()] = stage;
  }
  std::unordered_map<const StageData*, const StageData*> around;
  for (const auto& [stage, rounds] : open_rounds(schedule, order)) {
    if (!rounds.empty()) around[stage] = by_round.at(rounds.rbegin()->second);
  }
  // A state starts afresh whenever its recurrence does, and gets a next value in each round, whatever those depend on.
  for (const StageData* stage : order) {
    const auto* recurrence = recurrence_of(*stage);
    if (!recurrence) continue;
    for (const Tensor& next : recurrence->next()) around[&schedule.stage_of(next)] = stage;
    if (!around.contains(stage)) continue;
    for (const Tensor& states : recurrence->states()) {
      for (const Tensor& part : {states, states->formula.whole_inputs()[0]}) {
        around[&schedule.stage_of(part)] = around.at(stage);
      }
    }
  }
  return around;
}

void place_in_rounds(ScheduleData& schedule, const std::vector<const StageData*>& order) {
  const auto around = recurrences_around(schedule, order);
  for (const StageData* stage : order) {
    const auto recurrence = around.find(stage);
    if (recurrence != around.end()) place_in(schedule.stage_of(stage->tensor()), *recurrence->second);
  }
}

}  // namespace taut::detail
