// A stored stage's recompute factor is the product of two, and the larger one says where to look:
//
//   computed / read      Each iteration computes more than it reads: the region is loose.
//   read / distinct      Iterations read the same elements, and each computes them again: the place is too far in.
//
// An inlined stage is computed once for each read, so its reads are counted.
#include "explain/warnings.h"

#include <fmt/format.h>

#include <algorithm>

#include "explain/inlined_work.h"

namespace taut::detail {
namespace {

// A three-tap stencil at its reader's loop comes to 3, which is an everyday trade of work for locality.
constexpr double least_factor_to_warn_of = 4;

struct Blame {
  Location place;
  std::string cause, hint;
};

std::string directive_text(const StageData& stage, std::string_view verb, const Placement& placement) {
  if (placement.kind == Placement::Kind::root) return fmt::format("{}.{}_root()", stage.name(), verb);
  return fmt::format("{}.{}_at({}, {})", stage.name(), verb, placement.stage->name, placement.loop.name());
}

std::optional<Blame> blame_layout(const StageData& stage) {
  const auto keeps_box = [&](Location place, std::string_view directive) {
    return Blame{place, fmt::format("{}.{} makes it compute a box round what is read", stage.name(), directive),
                 "drop that directive, so that it may take slots"};
  };
  const Storage& storage = stage.storage;
  if (storage.keep_box) return keeps_box(*storage.keep_box, "keep_box");
  if (storage.order) return keeps_box(storage.order->where, "reorder_storage");
  if (!storage.paddings.empty()) return keeps_box(storage.paddings.begin()->second.where, "pad_storage");
  return std::nullopt;
}

class Blamer {
 public:
  Blamer(const Explanation& explanation, const Plan& plan) : plan_(plan) {
    for (const StageExplanation& stage : explanation.stages) figures_[stage.tensor.shared().get()] = &stage;
  }

  Blame blame(const StageData& stage) const {
    const StageExplanation& figures = figures_of(stage);
    const double looseness = static_cast<double>(figures.computed) / std::max(static_cast<double>(figures.read), 1.0);
    return looseness * looseness > figures.recompute_factor ? blame_region(stage) : blame_place(culprit_of(stage));
  }

 private:
  const StageExplanation& figures_of(const StageData& stage) const { return *figures_.at(stage.definition.get()); }
  const std::vector<const Realization*>& realizations_of(const StageData& stage) const {
    return plan_.realized.at(stage.definition.get());
  }

  // A stage that adds little to the recomputation of the one that it is attached to only inherits that one's.
  const StageData& culprit_of(const StageData& stage) const {
    const StageData* culprit = &stage;
    while (const Definition* definition = culprit->computed.value.stage) {
      const StageData& host = plan_.schedule.stages.at(definition);
      if (host.formula.is_of_recurrence()) break;
      const double inherited = figures_of(host).recompute_factor;
      if (!host.computed.value.stage || figures_of(stage).recompute_factor >= 2 * inherited) break;
      culprit = &host;
    }
    return *culprit;
  }

  template <class Predicate>
  bool any_realization(const StageData& stage, Predicate predicate) const {
    return std::ranges::any_of(realizations_of(stage), [&](const Realization* one) { return predicate(*one); });
  }

  // A scatter whose indices do not tell where its updates land, or an extern stage.
  bool is_whole(const StageData& stage) const {
    const auto skips_updates = [](const Realization& realization) {
      return std::ranges::any_of(realization.region.runs, [](const Run& run) { return run.updates.has_value(); });
    };
    return !stage.formula.is_per_element() && !stage.formula.takes_windows() && !any_realization(stage, skips_updates);
  }

  // A region has each point once, so only a shifted tail computes more than is held.
  bool repeats_points(const StageData& stage) const {
    const StageExplanation& figures = figures_of(stage);
    const double held_in_all = static_cast<double>(figures.held) * static_cast<double>(figures.iterations);
    return stage.loops_changed && static_cast<double>(figures.computed) >= 2 * held_in_all;
  }

  // One iteration computes much more than it reads.
  Blame blame_region(const StageData& stage) const {
    const bool is_attached =
        any_realization(stage, [](const Realization& realization) { return realization.computed.nest != nullptr; });
    const std::string directive = directive_text(stage, "compute", stage.computed.value);
    if (is_whole(stage) && is_attached) {
      return {stage.computed.where, directive + " computes all of it in each iteration",
              "compute it and what it reads at root"};
    }
    if (is_whole(stage)) {
      return {stage.definition->where,
              stage.formula.is<Formula::Extern>()
                  ? "an extern stage is always computed whole"
                  : "a scatter is computed whole unless its indices tell which updates land in what is read",
              "define it over just the part that is read"};
    }
    if (stage.formula.is<Formula::Scan>()) {
      return {is_attached ? stage.computed.where : stage.definition->where,
              "a scan computes all the elements before those that are read",
              is_attached ? "compute it outside the loops along its axis"
                          : "use a reduction if only the last one is needed"};
    }
    if (repeats_points(stage)) {
      return {stage.loops_changed.value_or(Location()),
              "the splits with Tail::shift make its last tiles overlap the others",
              "use Tail::guard, or factors that divide its extents"};
    }
    if (const std::optional<Blame> layout = blame_layout(stage)) return *layout;
    if (is_attached) {
      return {stage.computed.where, fmt::format("at {} its region has much more than an iteration reads", directive),
              "compute it at another loop, or at root"};
    }
    return {stage.computed.where, "at root its region has much more than is read",
            "compute it at a loop of its reader"};
  }

  // The iterations read the same elements.
  Blame blame_place(const StageData& stage) const {
    const Placement& placement = stage.computed.value;
    if (placement.kind != Placement::Kind::at) return blame_region(stage);
    Blame blame{
        stage.computed.where,
        directive_text(stage, "compute", placement) + " computes again in each iteration what others have computed",
        "compute it further out"};
    if (!stage.formula.is_per_element() || stage.formula.is<Formula::Scan>()) return blame;  // It cannot slide.
    if (stage.stored) {
      blame.cause += fmt::format(", in spite of {}", directive_text(stage, "store", stage.stored->value));
      blame.hint += "; the notes on it say how far its window slides";
    } else {
      blame.hint += ", or store it further out to slide";
    }
    return blame;
  }

  const Plan& plan_;
  std::unordered_map<const Definition*, const StageExplanation*> figures_;
};

}  // namespace

std::vector<WorkWarning> warnings_for(const Explanation& explanation, const Plan& plan, const Sizes& sizes,
                                      int64_t work_limit) {
  std::vector<WorkWarning> warnings;
  const Blamer blamer(explanation, plan);
  for (const StageExplanation& stage : explanation.stages) {
    if (stage.recompute_factor < least_factor_to_warn_of) continue;
    const auto [place, cause, hint] = blamer.blame(plan.schedule.stage_of(stage.tensor));
    warnings.push_back({stage.tensor, stage.recompute_factor, place, cause, hint});
  }
  for (const auto& [stage, factor] : recompute_factors_of_inlined(plan, sizes, work_limit)) {
    if (factor < least_factor_to_warn_of) continue;
    warnings.push_back({stage->tensor(), factor, stage->computed.where,
                        stage->name() + ".compute_inline() computes it again for each read",
                        "compute it at root, or at a loop of its reader"});
  }
  std::ranges::stable_sort(warnings, std::greater<>(), &WorkWarning::factor);
  return warnings;
}

}  // namespace taut::detail
