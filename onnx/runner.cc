// Which plan runs a graph on some inputs. With two particular plans:
//
//   shapes of the runs    (1, 8)    (1, 8)    (1, 9)    (1, 10)           (1, 3)    (4, 3)
//   plan                  made      kept      made      made for (1, n)   kept      made for (m, n)
//
// Symbolic sizes refuse some of what numbers allow. So whatever fails is tried again with more assumed, and only the
// failure of an exact plan is the model's.
#include "onnx/runner.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/float_settings.h"
#include "runtime/fork.h"

namespace taut::detail {
namespace {

// Branches on data multiply them.
constexpr int most_general_plans = 8;
constexpr int64_t has_varied = -1;

RunState state_with(const Rooms* rooms) { return {rooms ? *rooms : Rooms(), {}, {}}; }

std::vector<Data> outputs_of(const ModelPlan& plan, RunState& state, Rooms* rooms) {
  if (rooms) *rooms = std::move(state.rooms);
  return state.data_of(plan.outputs);
}

}  // namespace

template <class Action>
auto Runner::with_lock(const Action& action) {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  return action();
}

Runner::Plans Runner::all_plans() {
  return with_lock([&] {
    Plans all = particular_;
    all.insert(all.end(), general_.begin(), general_.end());
    return all;
  });
}

// Puts it first, whether or not it is new.
void Runner::keep(const std::shared_ptr<const ModelPlan>& plan) {
  Plans dropped;
  with_lock([&] {
    const bool is_general = plan->assumes == Assumes::little;
    Plans& kept = is_general ? general_ : particular_;
    last_used_ = plan;
    kept.remove(plan);
    kept.push_front(plan);
    if (std::ssize(kept) <= (is_general ? most_general_plans : options_.particular_plans)) return;
    dropped.splice(dropped.end(), kept, std::prev(kept.end()));
  });
}

void Runner::forget_plans() {
  Plans dropped;
  with_lock([&] {
    dropped.splice(dropped.end(), particular_);
    dropped.splice(dropped.end(), general_);
  });
}

// Dimensions of one name share a size as long as they agree.
OnnxValues Runner::placeholders_for(const std::vector<Data>& inputs, bool with_sizes) {
  std::map<std::pair<std::string, int64_t>, Expr> sizes;
  const auto placeholder_for = [&](size_t k, size_t element, const Array& array) {
    const OnnxDeclaration& input = inputs_[k];
    const std::vector<int64_t> seen = with_lock([&] {
      std::vector<int64_t>& extents = seen_[{k, element}];
      if (extents.size() != array.shape().size()) extents = array.shape();
      std::ranges::transform(extents, array.shape(), extents.begin(),
                             [](int64_t before, int64_t now) { return before == now ? now : has_varied; });
      return extents;
    });
    const bool is_state = std::ranges::count(options_.state, k, &StatePair::input) > 0;
    Shape shape(array.shape());
    for (size_t d = 0; with_sizes && d < seen.size(); ++d) {
      // The open dimensions of state are sure to vary, but for a batch of 1.
      const bool will_grow = is_state && input.shape && !(*input.shape)[d].extent && seen[d] != 1;
      if (seen[d] != has_varied && !will_grow) continue;
      const bool is_named = input.shape && !input.is_sequence && !(*input.shape)[d].name.empty();
      const std::string name = is_named ? (*input.shape)[d].name : fmt::format("{}.{}.{}", input.name, element, d);
      shape.extents[d] = sizes.try_emplace({name, array.shape()[d]}, size_var(name)).first->second;
    }
    return placeholder(shape, array.dtype(), input.name, Location::named(label_of("input", input.name)));
  };
  OnnxValues values;
  for (size_t k = 0; k < inputs.size(); ++k) {
    values.push_back(
        placeholders_like(inputs[k], [&](size_t n, const Array& array) { return placeholder_for(k, n, array); }));
    values.back().narrow = inputs_[k].narrow;
  }
  return values;
}

// None if it fails where a plan that assumes more might not.
std::optional<std::vector<Data>> Runner::plan_and_run(const std::vector<Data>& inputs, Assumes assumes, bool to_the_end,
                                                      Rooms* rooms) {
  const DefaultFloatSettings default_floats;
  const OnnxValues placeholders = placeholders_for(inputs, assumes == Assumes::little);
  RunState state = state_with(rooms);
  state.bind(placeholders, inputs);
  Planner planner(placeholders, &state, assumes, options_.parts);
  try {
    Conversion conversion(catalog_, &planner);
    const auto plan =
        std::make_shared<const ModelPlan>(planner.finish(convert_(conversion, placeholders), options_.state));
    keep(plan);
    if (!to_the_end) return std::vector<Data>();
    for (const PlanStep& step : std::span(plan->steps).subspan(planner.done())) run_step(step, state);
    return outputs_of(*plan, state, rooms);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    if (planner.is_exact()) throw;
  } catch (const FailedRun& failure) {
    if (planner.is_exact()) throw failure.error;
  }
  return {};
}

std::vector<Data> Runner::run_by_new_plan(const std::vector<Data>& inputs, bool to_the_end, Rooms* rooms) {
  const bool wants_general = with_lock([&] {
    return may_have_general_ && (!options_.state.empty() || std::ssize(particular_) >= options_.particular_plans);
  });
  std::optional<std::vector<Data>> outputs =
      wants_general ? plan_and_run(inputs, Assumes::little, to_the_end, rooms) : std::nullopt;
  if (outputs) return *outputs;
  outputs = plan_and_run(inputs, Assumes::inputs, to_the_end, rooms);
  if (!outputs) outputs = plan_and_run(inputs, Assumes::all, to_the_end, rooms);
  if (wants_general) with_lock([&] { may_have_general_ = !general_.empty(); });
  return outputs.value();
}

std::vector<Data> Runner::run(const std::vector<Data>& inputs, Rooms* rooms) {
  bool has_failed = false;
  for (const auto& plan : all_plans()) {
    if (has_failed && !plan->is_exact) continue;
    RunState state = state_with(rooms);
    try {
      const auto holds = [&](const PlanStep& step) { return run_step(step, state); };
      if (!state.bind(plan->inputs, inputs) || !std::ranges::all_of(plan->steps, holds)) continue;
    } catch (const Error&) {
      if (plan->is_exact) throw;
      has_failed = true;
      continue;
    }
    keep(plan);
    return outputs_of(*plan, state, rooms);
  }
  return has_failed ? plan_and_run(inputs, Assumes::all, true, rooms).value() : run_by_new_plan(inputs, true, rooms);
}

void Runner::compile(const std::vector<Data>& inputs) {
  if (!is_compiled_for(inputs)) run_by_new_plan(inputs, false, nullptr);
}

bool Runner::is_compiled_for(const std::vector<Data>& inputs, const Rooms& rooms) {
  return std::ranges::any_of(all_plans(), [&](const auto& plan) {
    RunState state = state_with(&rooms);
    if (!state.bind(plan->inputs, inputs)) return false;
    for (const PlanStep& step : plan->steps) {
      if (std::holds_alternative<Part>(step) || std::holds_alternative<HostStep>(step)) break;
      if (!run_step(step, state)) return false;
    }
    return true;
  });
}

std::vector<StageTime> Runner::stage_times() {
  std::vector<StageTime> stages;
  const std::shared_ptr<const ModelPlan> plan = with_lock([&] { return last_used_.lock(); });
  if (!plan) return stages;
  for (const PlanStep& step : plan->steps) {
    if (const auto* part = std::get_if<Part>(&step)) {
      std::ranges::copy(part->kernel.stage_times(), std::back_inserter(stages));
    }
  }
  return stages;
}

}  // namespace taut::detail
