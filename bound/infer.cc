// Walks the stages from the outputs to the inputs. By a stage's turn all its readers have nests, so their reads say
// what it must hold; its own nests then say what it reads.
//
// For each stage, placement.cc finds the sites at which it is read, choose_region.cc gives it a region at each, and
// nest.cc builds the loops that compute that region.
#include <ranges>
#include <unordered_set>

#include "bound/argument_view.h"
#include "bound/choose_region.h"
#include "bound/inlining.h"
#include "bound/nest.h"
#include "bound/projection.h"
#include "bound/ring.h"
#include "bound/runs.h"
#include "bound/scatter.h"
#include "bound/state_regions.h"
#include "bound/storage.h"
#include "bound/windowed_call.h"
#include "runtime/run_compiler.h"
#include "schedule/legality.h"
#include "schedule/recurrences.h"

namespace taut {
namespace detail {
namespace {

class Inference {
 public:
  Inference(Plan& plan, Freedom freedom, StateRegions& states)
      : plan_(plan), inliner_(plan.schedule), freedom_(freedom), states_(states) {
    for (const StageData* stage : plan.order) position_.emplace(stage, position_.size());
  }

  void run() {
    for (const StageData* stage : std::views::reverse(plan_.order)) {
      if (stage->is_inlined() || stage->is_input()) continue;
      stage->computed_into || stage->formula.is_of_recurrence() ? realize_in_recurrence(*stage) : realize(*stage);
    }
    // Last, because any stage whose slots follow an index tensor reads it too.
    for (const StageData* stage : plan_.order) {
      if (stage->is_input()) realize(*stage);
    }
  }

  bool has_moved_a_stage() const { return has_moved_a_stage_; }

 private:
  // Of one stage, so far.
  struct Readers {
    std::vector<const Access*> accesses;
    std::vector<LoopLevel> externs;
  };

  void realize(const StageData& stage) {
    const Readers readers = std::move(readers_[stage.definition.get()]);
    const std::vector<Site> sites = sites_of(stage, readers.accesses, readers.externs, plan_);
    const bool has_nests = !stage.is_input() && !stage.formula.is<Formula::Extern>();
    const Formula formula = has_nests ? inliner_.formula_of(stage) : Formula();
    const bool may_skip_updates = formula.is<Formula::Scatter>() && !may_fail(formula.targets());
    const RegionRequest request{
        .stage = stage,
        .sites = sites,
        .scatter = may_skip_updates ? &formula : nullptr,
        .is_taken_whole = stage.is_output || !readers.externs.empty(),
        .freedom = freedom_,
        .is_ready = [&](const Expr& e, const LoopLevel& level) { return is_ready(e, stage, level); }};

    for (Realization& chosen : choose_regions(request, plan_)) {
      Realization& realization = plan_.realizations.emplace_back(std::move(chosen));
      plan_.realized[stage.definition.get()].push_back(&realization);
      if (realization.region.runs.empty()) continue;
      if (const ArgumentView* view = view_of(stage)) lay_over(realization.region, *view);
      has_moved_a_stage_ |= std::ranges::count(sites, realization.computed, &Site::level) == 0;
      if (stage.storage.ring) add_ring(realization, request.is_taken_whole, plan_.schedule);
      if (has_nests) add_nests(realization, formula);
      if (stage.formula.takes_windows()) add_windowed_call(realization);
      note_reads_of(realization);
    }
  }

  // A recurrence and its states have one realization each, at a place that no directive changes.
  void realize_in_recurrence(const StageData& stage) {
    const std::vector<const Access*> accesses = std::move(readers_[stage.definition.get()].accesses);
    const LoopLevel level =
        stage.recurrence ? LoopLevel{&plan_.realized.at(stage.recurrence)[0]->nests[0], 1} : LoopLevel{};
    Realization& realization = plan_.realizations.emplace_back(Realization{&stage, level, level, level.context()});
    plan_.realized[stage.definition.get()] = {&realization};
    RegionData& region = realization.region;
    if (stage.formula.is<Formula::States>()) {
      region = states_.of_states(stage, accesses, plan_);
      return;
    }
    if (stage.computed_into) {
      region = states_.of_value(stage, accesses, readers_[stage.computed_into].accesses, plan_);
      const bool is_only_a_start =
          stage.computed_into->formula.whole_inputs()[0].shared() == stage.definition && accesses.empty();
      if (is_only_a_start && !region.runs.empty()) region.runs[0].guards = runs_if_.at(stage.computed_into);
    } else {
      region = whole_tensor(*stage.definition, accesses);
      if (const auto* rounds = stage.formula.as<Formula::Recurrence>()) {
        region.runs[0].guards = guards_of_rounds(stage, *rounds, accesses);
      }
      lay_out(region, {{}}, stage);
      if (const ArgumentView* view = view_of(stage)) lay_over(region, *view);
    }
    add_nests(realization, inliner_.formula_of(stage));
    note_reads_of(realization);
  }

  // A recurrence runs only at sizes at which something reads one of its states afterwards, or its count of rounds.
  std::vector<Expr> guards_of_rounds(const StageData& stage, const Formula::Recurrence& rounds,
                                     std::vector<const Access*> accesses) {
    for (const Tensor& states : rounds.states()) {
      std::ranges::copy(readers_[states.shared().get()].accesses, std::back_inserter(accesses));
    }
    const bool is_taken_whole = stage.is_output || !readers_[stage.definition.get()].externs.empty();
    std::vector<Expr> guards = is_taken_whole ? std::vector<Expr>() : guards_on_sizes(accesses);
    for (const Tensor& states : rounds.states()) runs_if_[states.shared().get()] = guards;
    return guards;
  }

  const ArgumentView* view_of(const StageData& stage) const {
    const auto found = plan_.views.find(stage.definition.get());
    return found == plan_.views.end() ? nullptr : &found->second;
  }

  // Whether the expressions, or the stages that they read, could stop the kernel. A scatter fails as a whole if any of
  // its indices does, so it can skip no update then.
  bool may_fail(std::vector<Expr> exprs) {
    std::unordered_set<const StageData*> seen;
    std::vector<Tensor> waiting;
    while (find_all(exprs, Op::check).empty()) {
      for (const Expr& read : find_all(exprs, Op::read)) waiting.push_back(tensor_of(read));
      if (waiting.empty()) return false;
      const StageData& source = plan_.schedule.stage_of(waiting.back());
      waiting.pop_back();
      exprs.clear();
      if (source.is_input() || !seen.insert(&source).second) continue;
      if (source.formula.is<Formula::Extern>() || source.formula.is_of_recurrence()) return true;
      exprs = inliner_.formula_of(source).expressions();
      std::ranges::copy(source.formula.whole_inputs(), std::back_inserter(waiting));
    }
    return true;
  }

  // A stage whose slots follow an index tensor becomes one of its readers, so that tensor must come first.
  bool is_ready(const Expr& e, const StageData& stage, const LoopLevel& level) const {
    return !e->has_data || std::ranges::all_of(find_all({e}, Op::read), [&](const Expr& read) {
      const StageData& source = plan_.schedule.stage_of(tensor_of(read));
      if (source.formula.is<Formula::States>()) return false;  // It is filled as the rounds go.
      return source.is_input() ||
             (position_.at(&source) < position_.at(&stage) && level_around(level, source.computed.value));
    });
  }

  void add_nests(Realization& realization, const Formula& formula) {
    const StageData& stage = *realization.stage;
    if (formula.is<Formula::Scatter>() && !(view_of(stage) && view_of(stage)->holds_base)) {
      const StageData copy = copy_of_base(stage);
      add_nest(realization, 0, copy, inliner_.inline_into(copy.formula, *stage.definition), plan_);
    }
    for (size_t run = 0; run < realization.region.runs.size(); ++run) add_nest(realization, run, stage, formula, plan_);
  }

  void note_reads_of(const Realization& realization) {
    for (const Nest& nest : realization.nests) {
      for (const Access& access : nest.accesses) readers_[&access.read->as<Definition>()].accesses.push_back(&access);
    }
    if (const auto* call = realization.stage->formula.as<Formula::Extern>(); call && !call->needs) {
      for (const Tensor& input : call->inputs) readers_[input.shared().get()].externs.push_back(realization.computed);
    }
  }

  Plan& plan_;
  Inliner inliner_;
  Freedom freedom_;
  StateRegions& states_;
  bool has_moved_a_stage_ = false;
  std::unordered_map<const StageData*, size_t> position_;
  std::unordered_map<const Definition*, Readers> readers_;
  std::unordered_map<const Definition*, std::vector<Expr>> runs_if_;  // The guards of its rounds, for each state.
};

bool surely_fits(const Realization& realization) {
  const auto& capacity = realization.stage->storage.capacity;
  return !capacity || Facts().constant_bounds(realization.region.elements).max <= capacity->value;
}

// Fills in the plan. False if the stages that it moved may get the schedule refused: further out, a stage holds more,
// and has longer loops, which may be too long to unroll.
bool try_to_infer(Plan& plan, Freedom freedom) {
  StateRegions states;
  std::optional<Inference> inference;
  try {
    do {
      plan.realized.clear();
      plan.realizations.clear();
      inference.emplace(plan, freedom, states).run();
    } while (!states.guess_has_held());
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    if (!inference->has_moved_a_stage()) throw;
    return false;
  }
  const bool took_a_chance = freedom == Freedom::past_buffer_sizes && inference->has_moved_a_stage();
  return !took_a_chance || std::ranges::all_of(plan.realizations, surely_fits);
}

}  // namespace

std::shared_ptr<Plan> infer_plan(const ScheduleData& schedule, const BoundOptions& options, ArgumentViews views) {
  auto plan = std::make_shared<Plan>(Plan{schedule, {}, {}, options});
  plan->views = std::move(views);
  plan->order = plan->schedule.in_order();
  place_in_rounds(plan->schedule, plan->order);
  check_legality(plan->schedule, plan->order);
  if (!try_to_infer(*plan, Freedom::past_buffer_sizes) && !try_to_infer(*plan, Freedom::within_buffer_sizes)) {
    try_to_infer(*plan, Freedom::none);
  }
  return plan;
}

}  // namespace detail

Bounds infer_bound(const Schedule& schedule, const BoundOptions& options) {
  return detail::run_compiler({}, [&] { return Bounds(detail::infer_plan(*schedule.shared(), options)); });
}

}  // namespace taut
