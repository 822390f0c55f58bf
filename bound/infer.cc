// Walks the stages from the outputs to the inputs. By a stage's turn all its readers have nests, so their reads say
// what it must hold; its own nests then say what it reads.
#include <ranges>

#include "bound/bodies.h"
#include "bound/nest.h"
#include "bound/runs.h"
#include "bound/storage.h"
#include "bound/window.h"
#include "schedule/legality.h"
#include "schedule/loops.h"

namespace taut {
namespace detail {
namespace {

// Each run is a loop nest of its own, with its own copy of what is attached to it.
constexpr size_t most_nests_per_stage = 64;

bool is_at(const LoopLevel& level, const Placement& placement, size_t depth) {
  return level.nest->realization->stage->definition.get() == placement.stage &&
         level.nest->loops[depth - 1].axis.same_as(placement.loop);
}

// The loop level of a placement among the loops around a loop level.
std::optional<LoopLevel> level_around(LoopLevel level, const Placement& placement) {
  if (placement.kind == Placement::Kind::root) return LoopLevel{};
  for (; level.nest; level = level.nest->realization->computed) {
    for (size_t depth = level.depth; depth > 0; --depth) {
      if (is_at(level, placement, depth)) return LoopLevel{level.nest, depth};
    }
  }
  return std::nullopt;
}

// The stage that copies a scatter's base, in vectors.
StageData copy_of_base(const StageData& scatter) {
  const std::vector<Axis>& axes = scatter.formula.axes;
  const Tensor& base = scatter.formula.as<Formula::Scatter>()->base;
  StageData copy{.definition = scatter.definition, .formula = {axes, Formula::Map{{read(base, as_exprs(axes))}}}};
  for (const Axis& axis : axes) copy.leaves.push_back({axis});
  if (axes.empty()) return copy;
  const Split split{axes.back(), new_axis("chunk"), new_axis("lane"), Split::By::factor, 16, Tail::guard};
  copy.relations = {split};
  copy.leaves.back().axis = split.outer;
  copy.leaves.push_back({.axis = split.inner, .kind = LoopKind::vectorized});
  return copy;
}

// Slots move an axis's work to another axis's loop, which must then be outside any range that depends on the first.
bool needs_box(const StageData& stage) {
  const std::vector<Expr> axes = as_exprs(stage.formula.axes);
  const auto varies = [&](const ReduceRange& range) {
    return uses_any(range.begin, axes) || uses_any(range.end, axes);
  };

  const bool is_interleaved = !std::ranges::is_sorted(stage.leaves, {}, &Leaf::reduces) || stage.writes_vectors();
  return stage.storage.keep_box || stage.storage.order || !stage.storage.paddings.empty() ||
         (is_interleaved && std::ranges::any_of(stage.formula.ranges(), varies));
}

class Inference {
 public:
  explicit Inference(Plan& plan) : plan_(plan), bodies_(plan) {
    for (const StageData* stage : plan.order) {
      position_.emplace(stage, position_.size());
      if (!stage->formula.is<Formula::Extern>()) continue;
      for (const Tensor& input : stage->formula.whole_inputs()) taken_whole_.insert(input.shared().get());
    }
  }

  void realize(const StageData& stage) {
    const Definition* definition = stage.definition.get();
    const std::vector<const Access*> accesses = std::move(accesses_[definition]);
    const std::vector<LoopLevel> levels = levels_of(stage);
    for (const LoopLevel& level : levels) {
      Realization& realization = add_realization(stage, level);
      std::vector<const Access*> inside;
      std::ranges::copy_if(accesses, std::back_inserter(inside),
                           [&](const Access* access) { return level.encloses(access->level); });
      choose_region(realization, inside, most_nests_per_stage / std::min(levels.size(), most_nests_per_stage));
      add_nests(realization);
    }
    if (levels.empty()) lay_out(add_realization(stage, {}).region, {}, stage);  // Its host computes nothing.
  }

 private:
  std::vector<LoopLevel> levels_of(const StageData& stage) const {
    const Placement& placement = stage.computed.value;
    if (placement.kind == Placement::Kind::root) return {LoopLevel{}};
    std::vector<LoopLevel> levels;
    for (const Realization* host : plan_.realized.at(placement.stage)) {
      for (const Nest& nest : host->nests) {
        if (const std::optional<LoopLevel> level = level_around({&nest, nest.loops.size()}, placement))
          levels.push_back(*level);
      }
    }
    return levels;
  }

  Realization& add_realization(const StageData& stage, const LoopLevel& level) {
    const LoopLevel stored = stage.stored ? level_around(level, stage.stored->value).value_or(level) : level;
    Realization& realization = plan_.realizations.emplace_back(Realization{&stage, level, stored, level.context()});
    plan_.realized[stage.definition.get()].push_back(&realization);
    return realization;
  }

  bool is_whole(const StageData& stage) const {
    return !stage.formula.is_per_element() || stage.is_output || taken_whole_.contains(stage.definition.get());
  }

  void choose_region(Realization& realization, Accesses accesses, size_t most_runs) const {
    const StageData& stage = *realization.stage;
    const bool slides = realization.stored != realization.computed;
    RegionData& region = realization.region;
    if (is_whole(stage)) {
      region = whole_tensor(*stage.definition, accesses);
      if (slides) region.notes.emplace_back("it is computed whole each time, so its window does not slide");
    } else {
      const bool keeps_box = slides || needs_box(stage);
      region = choose_runs({stage, accesses, realization.around.loops.size(), realization.computed.facts(),
                            keeps_box ? 0 : most_runs, pinned_loops(stage),
                            [&](const Expr& e) { return is_ready(e, realization); }, plan_.options.operation_limit});
    }
    std::vector<std::vector<Dim>> stored;
    for (const Run& run : region.runs) stored.push_back(run.dims);
    if (slides && !is_whole(stage) && !stored.empty()) stored = {slide_window(realization)};
    lay_out(region, stored, stage);
  }

  std::vector<std::vector<int>> pinned_loops(const StageData& stage) const {
    std::vector<std::vector<int>> pinned;
    for (const Leaf& leaf : stage.leaves) {
      const auto is_attached = [&](const Definition* producer) {
        const Placement& placement = plan_.schedule.stages.at(producer).computed.value;
        return placement.stage == stage.definition.get() && placement.loop.same_as(leaf.axis);
      };
      if (leaf.reduces || !(is_concurrent(leaf.kind) || std::ranges::any_of(stage.attached, is_attached))) continue;
      const std::vector<Axis> roots = roots_of(stage, leaf.axis);
      std::vector<int>& numbers = pinned.emplace_back();
      for (int d = 0; d < std::ssize(stage.formula.axes); ++d) {
        if (contains(roots, stage.formula.axes[d])) numbers.push_back(d);
      }
    }
    return pinned;
  }

  // A stage whose slots follow an index tensor becomes one of its readers, so that tensor must come first.
  bool is_ready(const Expr& e, const Realization& realization) const {
    return !e->has_data || std::ranges::all_of(find_all({e}, Op::read), [&](const Expr& read) {
      const StageData& source = plan_.schedule.stage_of(tensor_of(read));
      return source.is_input() || (position_.at(&source) < position_.at(realization.stage) &&
                                   level_around(realization.computed, source.computed.value));
    });
  }

  void add_nests(Realization& realization) {
    const StageData& stage = *realization.stage;
    if (stage.is_input() || stage.formula.is<Formula::Extern>()) return;
    if (stage.formula.is<Formula::Scatter>()) {
      const StageData copy = copy_of_base(stage);
      add_nest(realization, 0, copy, bodies_.prepare(copy.formula, *stage.definition), plan_);
    }
    const Formula formula = bodies_.prepare(stage.formula, *stage.definition);
    for (size_t run = 0; run < realization.region.runs.size(); ++run) add_nest(realization, run, stage, formula, plan_);
    for (const Nest& nest : realization.nests) {
      for (const Access& access : nest.accesses) accesses_[&access.read->as<Definition>()].push_back(&access);
    }
  }

  Plan& plan_;
  Bodies bodies_;
  std::unordered_map<const StageData*, size_t> position_;
  std::set<const Definition*> taken_whole_;
  std::unordered_map<const Definition*, std::vector<const Access*>> accesses_;
};

}  // namespace
}  // namespace detail

Bounds infer_bound(const Schedule& schedule, const BoundOptions& options) {
  using namespace detail;
  const auto plan = std::make_shared<Plan>(Plan{*schedule.shared(), {}, {}, options});
  plan->order = plan->schedule.in_order();
  check_legality(plan->schedule, plan->order);
  Inference inference(*plan);
  for (const StageData* stage : std::views::reverse(plan->order)) {
    if (!stage->is_inlined() && !stage->is_input()) inference.realize(*stage);
  }
  // Last, because any stage whose slots follow an index tensor reads it too.
  for (const StageData* stage : plan->order) {
    if (stage->is_input()) inference.realize(*stage);
  }
  return Bounds(plan);
}

}  // namespace taut
