#include "schedule/placement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

std::string loop_name(const EnclosingLoop& loop) {
  return fmt::format("{}.{}", loop.stage->name(), loop.leaf->axis.name());
}

LoopPath loops_around_all(const std::vector<ReadSite>& sites) {
  LoopPath common = sites.empty() ? LoopPath() : sites[0].path;
  for (const ReadSite& site : sites) common.erase(std::ranges::mismatch(common, site.path).in1, common.end());
  return common;
}

// The part of `around` that ends at the placement, if the placement is on it.
std::optional<LoopPath> path_to(const Placement& placement, LoopPath around) {
  if (placement.kind == Placement::Kind::root) return LoopPath();
  const auto last = std::ranges::find_if(around, [&](const EnclosingLoop& loop) {
    return loop.stage->definition.get() == placement.stage && loop.leaf->axis.same_as(placement.loop);
  });
  if (last == around.end()) return std::nullopt;
  around.erase(std::next(last), around.end());
  return around;
}

// Refuses the directive that gave a stage a place. `verb` is "compute" or "store".
[[noreturn]] void refuse_place(const StageData& stage, std::string_view verb, const Directed<Placement>& place,
                               const std::string& cause, const std::string& hint) {
  const Placement& at = place.value;
  const std::string call =
      at.kind == Placement::Kind::root ? "root()" : fmt::format("at({}, {})", at.stage->name, at.loop.name());
  refuse(place.where, {.cause = fmt::format("{}.{}_{}: {}", stage.name(), verb, call, cause), .hint = hint});
}

// A hint that lists root and the loops of a path, from the place inside `least_depth` of them on.
std::string legal_places(const LoopPath& path, size_t least_depth = 0) {
  std::vector<std::string> places{"root"};
  for (const EnclosingLoop& loop : path) {
    if (loop.leaf->kind == LoopKind::vectorized) break;
    places.push_back(loop_name(loop));
  }
  return fmt::format("the legal places are {}", fmt::join(std::span(places).subspan(least_depth), ", "));
}

// How many loops must be around the storage, so that each thread has its own: all up to the innermost parallel one.
size_t depth_of_threads(const LoopPath& computed) {
  size_t depth = computed.size();
  while (depth > 0 && !is_concurrent(computed[depth - 1].leaf->kind)) --depth;
  return depth;
}

void check_inlined_stage_is_a_map(const StageData& stage, const LoopPath& around_reads) {
  if (stage.formula.is<Formula::Map>()) return;
  refuse(stage.computed.where,
         {.cause = fmt::format(
              "{0}.compute_inline(): {0} is a reduction, a scan, a scatter or an extern stage, and needs storage",
              stage.name()),
          .hint = "use compute_root or compute_at: " + legal_places(around_reads)});
}

// Gives the loops around the stage.
LoopPath check_computed_around_every_read(const StageData& stage, const std::vector<ReadSite>& sites) {
  const LoopPath common = loops_around_all(sites);
  if (const std::optional<LoopPath> path = path_to(stage.computed.value, common)) return *path;
  std::vector<std::string> outside;
  for (const ReadSite& site : sites) {
    if (!path_to(stage.computed.value, site.path)) outside.push_back(site.reader->name());
  }
  outside.erase(std::unique(outside.begin(), outside.end()), outside.end());
  refuse_place(stage, "compute", stage.computed,
               fmt::format("that loop does not enclose every reader: {} is read outside it, by {}", stage.name(),
                           fmt::join(outside, ", ")),
               legal_places(common));
}

void check_not_computed_in_lanes(const StageData& stage, const LoopPath& computed) {
  for (const EnclosingLoop& loop : computed) {
    if (loop.leaf->kind != LoopKind::vectorized) continue;
    const bool may_inline =
        stage.formula.is<Formula::Map>() && !stage.loops_changed && !stage.storage_changed && stage.attached.empty();
    refuse_place(stage, "compute", stage.computed,
                 fmt::format("{} is vectorized, and its lanes cannot each hold a stage", loop_name(loop)),
                 legal_places(computed) + (may_inline ? "; or use compute_inline" : ""));
  }
}

// The loops of one launch become one loop over its blocks, and those of a stage in it one loop over threads.
void check_place_on_gpu(const StageData& stage, const LoopPath& path) {
  if (path.empty()) return;
  const StageData* host = path.back().stage;
  const Leaf* loop = path.back().leaf;
  if (is_on_gpu(loop->kind) && loop != &host->leaves.back() && std::next(loop)->kind == loop->kind) {
    refuse_place(stage, "compute", stage.computed, fmt::format("the next loop is {} too", kind_name(loop->kind)),
                 "name the innermost of those loops");
  }
  for (const EnclosingLoop& outer : path) {
    const LoopKind kind = outer.leaf->kind;
    if (kind == LoopKind::gpu_threads && outer.stage->uses_tensor_cores()) {
      refuse_place(stage, "compute", stage.computed,
                   fmt::format("each iteration of {} is a whole warp's", loop_name(outer)),
                   "name a loop outside the threads, or leave the loads to the tensor cores");
    }
    const auto clashes = [&](const Leaf& own) { return own.kind == kind || own.kind == LoopKind::gpu_blocks; };
    const auto own = std::ranges::find_if(stage.leaves, clashes);
    if (!is_on_gpu(kind) || own == stage.leaves.end()) continue;
    refuse_place(stage, "compute", stage.computed,
                 fmt::format("its loop {} is {}, and would be inside {}, which is {}", own->axis.name(),
                             kind_name(own->kind), loop_name(outer), kind_name(kind)),
                 "give threads to a stage that is computed in a block, and blocks to one outside all blocks");
  }
}

void check_depth_is_within_limit(const StageData& stage, const LoopPath& computed) {
  if (computed.size() <= max_loop_depth) return;
  refuse_place(stage, "compute", stage.computed,
               fmt::format("it would be inside more than the limit of {} loops", max_loop_depth),
               "attach the stages of a long chain to one loop, not each to the next");
}

// Gives the number of loops around the storage. The window slides along the others.
size_t check_stored_around_computation(const StageData& stage, const Directed<Placement>& stored,
                                       const LoopPath& computed) {
  if (const std::optional<LoopPath> path = path_to(stored.value, computed)) return path->size();
  const size_t least_depth = stage.storage.paddings.empty() ? depth_of_threads(computed) : computed.size();
  refuse_place(stage, "store", stored,
               fmt::format("that loop does not enclose the place where {} is computed", stage.name()),
               legal_places(computed, least_depth));
}

void check_window_is_not_padded(const StageData& stage, const Directed<Placement>& stored) {
  if (stage.storage.paddings.empty()) return;
  refuse_place(stage, "store", stored, "the fill of pad_storage would overwrite what the window keeps",
               "use storage_align instead, or drop one of the two");
}

void check_threads_do_not_share_window(const StageData& stage, const Directed<Placement>& stored,
                                       const LoopPath& computed, size_t stored_depth) {
  const size_t least_depth = depth_of_threads(computed);
  if (stored_depth >= least_depth) return;
  const std::string loop = loop_name(computed[least_depth - 1]);
  refuse_place(stage, "store", stored, fmt::format("the threads of the parallel loop {} would share its storage", loop),
               fmt::format("store it at {}, or further in", loop));
}

// Gives the loops around the stage. Those of an inlined stage are the ones around all its reads.
LoopPath check_place(const StageData& stage, const std::vector<ReadSite>& sites) {
  if (stage.is_inlined()) {
    LoopPath around_reads = loops_around_all(sites);
    check_inlined_stage_is_a_map(stage, around_reads);
    return around_reads;
  }
  LoopPath computed = check_computed_around_every_read(stage, sites);
  check_not_computed_in_lanes(stage, computed);
  check_place_on_gpu(stage, computed);
  check_depth_is_within_limit(stage, computed);
  if (stage.stored) {
    const size_t stored_depth = check_stored_around_computation(stage, *stage.stored, computed);
    check_threads_do_not_share_window(stage, *stage.stored, computed, stored_depth);
    if (stored_depth < computed.size()) check_window_is_not_padded(stage, *stage.stored);
  }
  return computed;
}

// What a stage reads, each with the number of its own loops that lie around the read.
std::vector<std::pair<Tensor, size_t>> reads_with_depths(const StageData& stage) {
  std::vector<std::pair<Tensor, size_t>> reads;
  for (const Tensor& source : stage.formula.sources()) reads.emplace_back(source, stage.leaves.size());
  // A whole input is needed before the stage starts, and what a range reads is needed before the range's loop does.
  const auto* recurrence = stage.formula.as<Formula::Recurrence>();
  for (const Tensor& input : stage.formula.whole_inputs()) {
    const bool is_of_each_round = recurrence && !input->formula.is<Formula::States>();
    reads.emplace_back(input, is_of_each_round ? 1 : 0);
  }
  for (const ReduceRange& range : stage.formula.ranges()) {
    for (const Expr& e : find_all({range.begin, range.end}, Op::read)) {
      reads.emplace_back(tensor_of(e), first_loop_of(stage, range.axis));
    }
  }
  return reads;
}

}  // namespace

void PlacementChecker::check(const StageData& stage) {
  const LoopPath around = check_place(stage, read_sites_[&stage]);
  read_sites_.erase(&stage);
  for (const auto& [source, depth] : reads_with_depths(stage)) {
    LoopPath path = around;
    for (size_t k = 0; k < depth && !stage.is_inlined(); ++k) path.push_back({&stage, &stage.leaves[k]});
    read_sites_[&schedule_.stage_of(source)].push_back({&stage, std::move(path)});
  }
}

}  // namespace taut::detail
