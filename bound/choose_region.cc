// A stage is one of four sorts.
//
// Most are computed element by element, and hold the runs that their readers need. If such a stage is stored further
// out, it holds the same runs and slides them. So a window never computes a point that it would not compute otherwise.
//
// A scan holds such a run too, which reaches back to where the scan starts. It does not slide.
//
// A scatter holds the box that is read, along the axes on which its indices tell which updates land there.
//
// Any other is computed whole. That depends on no loop, so it happens once, at root:
//
//   for i in 0..64:                    becomes    histogram = ...  (1,024 updates)
//     histogram = ...  (1,024 updates)            for i in 0..64:
//     C[i] = histogram[i]                           C[i] = histogram[i]
#include "bound/choose_region.h"

#include <fmt/format.h>

#include "bound/box_or_slots.h"
#include "bound/nested_windows.h"
#include "bound/projection.h"
#include "bound/runs.h"
#include "bound/scan_region.h"
#include "bound/scatter.h"
#include "bound/storage.h"
#include "bound/window.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

// Each run is a loop nest of its own, with its own copy of what is attached to it. More runs are stacked.
constexpr size_t most_nests_per_stage = 64;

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

// The loops that a directive relies on, which slots must not shrink to one iteration. See RunRequest.
std::vector<std::vector<int>> pinned_loops(const StageData& stage, const ScheduleData& schedule) {
  std::vector<std::vector<int>> pinned;
  for (const Leaf& leaf : stage.leaves) {
    const auto is_attached = [&](const Definition* producer) {
      const Placement& placement = schedule.stages.at(producer).computed.value;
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

bool slides(const RegionData& region) {
  return std::ranges::any_of(region.runs, [](const Run& run) { return !run.reuses.empty(); });
}

class RegionChooser {
 public:
  RegionChooser(const RegionRequest& request, const Plan& plan)
      : request_(request),
        stage_(request.stage),
        plan_(plan),
        most_runs_(most_nests_per_stage / std::clamp<size_t>(request.sites.size(), 1, most_nests_per_stage)) {}

  std::vector<Realization> choose() const {
    std::vector<Realization> realizations;
    if ((stage_.formula.is_per_element() || stage_.formula.takes_windows()) && !request_.is_taken_whole) {
      for (const Site& site : request_.sites) realizations.push_back(per_element(site));
    } else {
      std::vector<Site> moved = request_.sites;
      for (Site& site : moved) site.level = level_outside_unused_loops(site);
      for (const Site& site : merge_sites(moved)) realizations.push_back(all_at_once(site));
    }
    // A stage that nothing reads holds nothing.
    if (realizations.empty()) lay_out(realizations.emplace_back(at({})).region, {}, stage_);
    return realizations;
  }

 private:
  Realization at(const LoopLevel& level) const {
    const LoopLevel stored = stage_.stored ? level_around(level, stage_.stored->value).value_or(level) : level;
    return {&stage_, level, stored, level.context()};
  }

  // To an extern function, which can follow only strides.
  bool is_passed_as_window(const Site& site) const {
    const auto is_of_call = [](const Access* access) { return access->level.nest->kind == Nest::Kind::call; };
    return stage_.formula.takes_windows() || std::ranges::any_of(site.accesses, is_of_call);
  }

  RegionData runs_for(const Realization& realization, const Site& site, size_t most_runs) const {
    return choose_runs({stage_, site.accesses, realization.around.loops.size(), realization.computed.facts(),
                        needs_box(stage_) || is_passed_as_window(site) ? only_the_box : most_runs,
                        pinned_loops(stage_, plan_.schedule),
                        [&](const Expr& e) { return request_.is_ready(e, realization.computed); },
                        plan_.options.operation_limit});
  }

  void lay_out_runs(RegionData& region) const {
    std::vector<std::vector<Dim>> stored;
    for (const Run& run : region.runs) stored.push_back(run.dims);
    lay_out(region, stored, stage_);
  }

  bool is_free_to_move(Move move) const { return may_move(stage_, move, request_.freedom, plan_.schedule); }

  std::string scheduled_place() const {
    const Placement& placement = stage_.computed.value;
    return fmt::format("{}.{}", placement.stage->name, placement.loop.name());
  }

  void note_move(Realization& realization, std::string_view reason) const {
    realization.region.notes.push_back(fmt::format("it is computed at {} and not at {}, because {}",
                                                   level_name(realization.computed), scheduled_place(), reason));
  }

  Realization per_element(const Site& site) const {
    Realization realization = at(site.level);
    realization.region = runs_for(realization, site, most_runs_);
    if (const auto* scan = stage_.formula.as<Formula::Scan>()) return as_scan(std::move(realization), *scan, site);
    if (realization.stored == realization.computed) {
      lay_out_runs(realization.region);
    } else if (is_passed_as_window(site)) {
      lay_out_runs(realization.region);
      realization.region.notes.emplace_back("does not slide: an extern function takes it as an array");
    } else if (std::optional<Realization> outer = beside_outer_window(realization, site)) {
      realization = std::move(*outer);
    } else {
      slide(realization, site);
    }
    if (site.follows_reader && realization.computed == site.level) note_move(realization, "a reader moved there");
    if (is_passed_as_window(site)) return realization;
    for (Run& run : realization.region.runs) follow_reading_windows(run, realization);
    return realization;
  }

  Realization as_scan(Realization realization, const Formula::Scan& scan, const Site& site) const {
    RegionData& region = realization.region;
    if (!can_be_scanned(region, scan)) region = runs_for(realization, site, only_the_box);
    extend_to_start(region, scan, realization);
    lay_out_runs(region);
    if (site.follows_reader) note_move(realization, "a reader is there");
    if (realization.stored != realization.computed) region.notes.emplace_back("does not slide: it is a scan");
    return realization;
  }

  // The loops of a window's nest run over just its fresh points, so to a window inside them they seem to leap about.
  // Beside the outer window, it slides along the same loop:
  //
  //   for y:                          becomes    for y:
  //     for r in M's fresh rows:                   P's fresh rows
  //       P's fresh rows                           for r in M's fresh rows: M(r) = ...
  //       M(r) = ...
  std::optional<Realization> beside_outer_window(const Realization& inner, const Site& site) const {
    const std::optional<LoopLevel> level = level_of_window_around(inner.computed, inner.stored);
    if (!level || !is_free_to_move(Move::may_grow)) return std::nullopt;
    Realization outer = at(*level);
    outer.region = runs_for(outer, site, most_runs_);
    if (!is_no_more_work(outer, inner)) return std::nullopt;
    slide(outer, site);
    if (!slides(outer.region)) return std::nullopt;
    note_move(outer, "it slides together with the window around it");
    return outer;
  }

  void slide(Realization& realization, const Site& site) const {
    RegionData& region = realization.region;
    bool box_would_slide = false;
    if (!region.is_box) {
      RegionData box = runs_for(realization, site, only_the_box);
      box.runs[0].reuses = slide_window(box.runs[0], realization).reuses;
      box_would_slide = slides(box);
      if (box_beats_slots(box.runs[0], region, realization)) region = std::move(box);
    }
    std::vector<std::vector<Dim>> stored;
    for (Run& run : region.runs) {
      Window window = slide_window(run, realization);
      run.reuses = std::move(window.reuses);
      stored.push_back(std::move(window.stored));
      region.notes.push_back(region.runs.size() == 1 ? window.note
                                                     : fmt::format("run {} {}", stored.size(), window.note));
    }
    if (box_would_slide && !slides(region)) {
      region.notes.emplace_back("its box would slide, but might compute more than its slots; keep_box() asks for it");
    }
    lay_out(region, stored, stage_);
  }

  // A window relies on all its points being there afterwards. So it may skip more only by loops outside its own.
  static void follow_reading_windows(Run& run, const Realization& realization) {
    const size_t first_sliding = run.reuses.empty() ? realization.around.loops.size() : run.reuses[0].loop;
    if (first_sliding == 0) return;
    const std::vector<Expr> sliding = realization.around.variables_from(first_sliding);
    run.window_guards = guards_from_reading_windows(run, realization);
    std::erase_if(run.window_guards, [&](const Expr& guard) { return uses_any(guard, sliding); });
  }

  std::optional<RegionData> part_of_scatter(const Realization& realization, const Site& site) const {
    if (!request_.scatter || request_.is_taken_whole) return std::nullopt;
    return narrow_scatter(runs_for(realization, site, only_the_box), *request_.scatter, realization);
  }

  LoopLevel level_outside_unused_loops(const Site& site) const {
    if (!site.level.nest) return site.level;
    std::vector<Expr> edges;
    if (const std::optional<RegionData> part = part_of_scatter(at(site.level), site)) {
      for (const Dim& dim : part->runs[0].dims) edges.insert(edges.end(), {dim.origin, dim.first, dim.last});
      std::erase_if(edges, [](const Expr& edge) { return !edge.defined(); });
    }
    const LoopLevel level = outside_unused_loops(edges, site.level);
    return is_free_to_move(edges.empty() ? Move::same_size : Move::may_grow) ? level : site.level;
  }

  Realization all_at_once(const Site& site) const {
    Realization realization = at(site.level);
    std::optional<RegionData> part = part_of_scatter(realization, site);
    const bool is_whole = !part;
    realization.region = is_whole ? whole_tensor(*stage_.definition, site.accesses) : std::move(*part);
    if (stage_.formula.is<Formula::Scatter>() && !request_.is_taken_whole) {
      realization.region.runs[0].guards = guards_on_sizes(site.accesses);
    }
    lay_out_runs(realization.region);

    std::vector<std::string>& notes = realization.region.notes;
    const bool has_moved = std::ranges::count(request_.sites, site.level, &Site::level) == 0 || site.follows_reader;
    if (!is_whole) notes.emplace_back("it runs only the updates that can land in its region");
    if (is_whole && site.level.nest) {
      notes.emplace_back("it is computed whole in each iteration, since a limit on storage or loops keeps it here");
    } else if (has_moved) {
      note_move(realization, is_whole ? "it must be computed whole, and once is enough"
                                      : "a loop between the two would only repeat its work");
    }
    if (realization.stored != realization.computed) notes.emplace_back("does not slide: it is computed all at once");
    return realization;
  }

  const RegionRequest& request_;
  const StageData& stage_;
  const Plan& plan_;
  size_t most_runs_;
};

}  // namespace

std::vector<Realization> choose_regions(const RegionRequest& request, const Plan& plan) {
  return RegionChooser(request, plan).choose();
}

}  // namespace taut::detail
