// C(i) reads bin i of the histogram H, whose base is Z. The schedule puts both at the loop of C:
//
//   for i:                 becomes    Z          H's base follows H
//     Z, H, C(i)                      H          H is computed whole, so it moves out
//                                     for i: C(i)
#include "bound/placement.h"

#include <ranges>
#include <unordered_set>

namespace taut::detail {
namespace {

// The level one loop further out. The inside of none of a nest's loops is the level at which it is computed.
LoopLevel outside(const LoopLevel& level) {
  return level.depth > 1 ? LoopLevel{level.nest, level.depth - 1} : level.nest->realization->computed;
}

const Loop& loop_of(const LoopLevel& level) { return level.nest->loops[level.depth - 1]; }

std::vector<LoopLevel> scheduled_levels(const StageData& stage, const Plan& plan) {
  const Placement& placement = stage.computed.value;
  if (placement.kind == Placement::Kind::root) return {LoopLevel{}};
  std::vector<LoopLevel> levels;
  for (const Realization* host : plan.realized.at(placement.stage)) {
    for (const Nest& nest : host->nests) {
      const auto loop =
          std::ranges::find_if(nest.loops, [&](const Loop& own) { return own.axis.same_as(placement.loop); });
      // The nest that copies a scatter's base has none of the scatter's loops.
      if (loop != nest.loops.end()) levels.push_back({&nest, static_cast<size_t>(loop - nest.loops.begin()) + 1});
    }
  }
  return levels;
}

// The innermost level that encloses both a reader and one of the levels.
LoopLevel innermost_common_level(const LoopLevel& reader, const std::vector<LoopLevel>& levels) {
  LoopLevel innermost;
  for (LoopLevel level : levels) {
    while (!level.encloses(reader)) level = outside(level);
    if (level.loop_count() > innermost.loop_count()) innermost = level;
  }
  return innermost;
}

bool has_capacity(const std::string& scope, const ScheduleData& schedule) {
  const auto found = schedule.scopes.find(scope);
  return found != schedule.scopes.end() && found->second.value.capacity;
}

bool is_limited(const StageData& stage, Move move, Freedom freedom, const ScheduleData& schedule) {
  const bool is_in_limited_scope = has_capacity(stage.storage.scope, schedule);
  const bool has_limited_size = stage.storage.capacity && freedom == Freedom::within_buffer_sizes;
  if (move == Move::may_grow) return is_in_limited_scope || has_limited_size;
  // At another time, it might be live together with another stage of its scope.
  return is_in_limited_scope && std::ranges::count_if(schedule.stages, [&](const auto& entry) {
                                  return entry.second.storage.scope == stage.storage.scope;
                                }) > 1;
}

}  // namespace

std::vector<Site> sites_of(const StageData& stage, const std::vector<const Access*>& accesses,
                           const std::vector<LoopLevel>& externs, const Plan& plan) {
  const std::vector<LoopLevel> scheduled = scheduled_levels(stage, plan);
  std::vector<Site> sites;
  for (const LoopLevel& level : scheduled) sites.push_back({level});
  std::vector<Site> followed;
  const auto site_for = [&](const LoopLevel& reader) -> Site& {
    const auto site = std::ranges::find_if(sites, [&](const Site& own) { return own.level.encloses(reader); });
    if (site != sites.end()) return *site;
    return followed.emplace_back(Site{.level = innermost_common_level(reader, scheduled), .follows_reader = true});
  };
  for (const Access* access : accesses) site_for(access->level).accesses.push_back(access);
  for (const LoopLevel& level : externs) site_for(level).feeds_extern = true;

  // A site that follows a reader serves the other readers inside it too, so that they share its work. At root it does
  // not, since it would then hold at once all that the schedule wants computed in pieces.
  std::ranges::move(followed, std::back_inserter(sites));
  for (size_t k = scheduled.size(); k < sites.size(); ++k) {
    const LoopLevel outer = sites[k].level;
    for (Site& site : sites) {
      if (!outer.nest || !outer.encloses(site.level)) continue;
      site.level = outer;
      site.follows_reader = true;
    }
  }
  const bool is_always_needed = stage.is_output || stage.is_input();
  std::erase_if(sites,
                [&](const Site& site) { return site.accesses.empty() && !site.feeds_extern && !is_always_needed; });
  return merge_sites(sites);
}

std::vector<Site> merge_sites(const std::vector<Site>& sites) {
  std::vector<Site> merged;
  for (const Site& site : sites) {
    const auto same = std::ranges::find(merged, site.level, &Site::level);
    if (same == merged.end()) {
      merged.push_back(site);
      continue;
    }
    std::ranges::copy(site.accesses, std::back_inserter(same->accesses));
    same->feeds_extern |= site.feeds_extern;
    same->follows_reader |= site.follows_reader;
  }
  return merged;
}

std::optional<LoopLevel> level_around(LoopLevel level, const Placement& placement) {
  if (placement.kind == Placement::Kind::root) return LoopLevel{};
  for (; level.nest; level = outside(level)) {
    const bool is_of_host = level.nest->realization->stage->definition.get() == placement.stage;
    if (is_of_host && loop_of(level).axis.same_as(placement.loop)) return level;
  }
  return std::nullopt;
}

LoopLevel outside_unused_loops(const std::vector<Expr>& exprs, LoopLevel level) {
  for (LoopLevel around = level; around.nest; around = outside(around)) {
    const Loop& loop = loop_of(around);
    if (loop.role == Loop::Role::round) break;  // The states change, though no expression shows it.
    if (any_uses(exprs, loop.variable)) continue;
    if (around == level || loop.extent.as_int() != 1) level = outside(around);
  }
  return level;
}

bool may_move(const StageData& stage, Move move, Freedom freedom, const ScheduleData& schedule) {
  if (freedom == Freedom::none) return false;
  const auto has_limit = [&](const StageData& other) { return is_limited(other, move, freedom, schedule); };
  if (std::ranges::none_of(schedule.stages | std::views::values, has_limit)) return true;

  // Any producer that is not at root might follow.
  std::vector<const StageData*> waiting{&stage};
  std::unordered_set<const StageData*> seen{&stage};
  while (!waiting.empty()) {
    const StageData& next = *waiting.back();
    waiting.pop_back();
    if (has_limit(next)) return false;
    for (const Tensor& tensor : next.formula.sources()) {
      const StageData& source = schedule.stage_of(tensor);
      const bool is_at_root = source.computed.value.kind == Placement::Kind::root;
      if (!is_at_root && seen.insert(&source).second) waiting.push_back(&source);
    }
  }
  return true;
}

}  // namespace taut::detail
