#include "schedule/legality.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

struct Step {
  const StageData* stage;
  const Leaf* leaf;

  std::string name() const { return fmt::format("{}.{}", stage->name(), leaf->axis.name()); }
  bool operator==(const Step&) const = default;
};

// The loops around a point, outermost first.
using Path = std::vector<Step>;

struct Reader {
  const StageData* stage;
  Path path;
};

void check_inlined(const StageData& stage) {
  if (!stage.formula.is<Formula::Map>()) {
    refuse(stage.computed.where,
           {.cause = fmt::format("{0}.compute_inline(): {0} is a reduction, a scatter or an extern stage, and needs "
                                 "storage",
                                 stage.name()),
            .hint = "use compute_at on its reader's innermost loop"});
  }
  if (const std::optional<Location> unused = stage.loops_changed ? stage.loops_changed : stage.storage_directive()) {
    refuse(*unused, {.cause = fmt::format("{} is inlined on line {}, so it has no loops and no storage for this "
                                          "directive",
                                          stage.name(), stage.computed.where.line()),
                     .hint = "drop one of the two"});
  }
}

void check_dense(const StageData& stage, const StageData& user) {
  if (!user.formula.is<Formula::Extern>()) return;
  if (const std::optional<Location> directive = stage.layout_directive()) {
    refuse(*directive,
           {.cause = fmt::format("the extern stage {} takes {} as a dense row-major array", user.name(), stage.name()),
            .hint = "give a cache_read of it the layout"});
  }
  if (stage.is_inlined()) {
    refuse(stage.computed.where,
           {.cause = fmt::format("{0}.compute_inline(): the extern stage {1} takes {0} as an array", stage.name(),
                                 user.name()),
            .hint = "leave it at root"});
  }
}

void check_marks(const StageData& stage) {
  const Leaf* vector = nullptr;
  const Algebra algebra = stage.formula.combiner().algebra;
  const bool scatters = stage.formula.is<Formula::Scatter>();
  for (const Leaf& leaf : stage.leaves) {
    const auto fail = [&](const Leaf& culprit, const std::string& cause, const std::string& hint) {
      refuse(culprit.marked,
             {fmt::format("{}.{} cannot be {}: {}", stage.name(), culprit.axis.name(), kind_name(culprit.kind), cause),
              stage.describe_loops(), hint});
    };
    if (vector && is_concurrent(leaf.kind)) {
      fail(leaf, fmt::format("it is inside the vectorized loop {}", vector->axis.name()),
           leaf.kind == LoopKind::parallel ? "reorder them" : "fuse the two, or unroll one of them");
    }
    if (vector && vector->reduces && leaf.reduces && algebra != Algebra::commutative) {
      fail(*vector, "its reducer is not declared commutative, and its lanes would not be neighbours",
           "vectorize the innermost reduction loop");
    }
    if (leaf.kind == LoopKind::vectorized) vector = &leaf;
    if (!leaf.reduces || !is_concurrent(leaf.kind)) continue;
    if (scatters) {
      fail(leaf, "two of its updates may write one element", "use an axis that is itself one of the indices");
    }
    if (leaf.kind == LoopKind::parallel) {
      fail(leaf, "it is a reduction loop, so threads would race",
           "use rfactor, and make the partial's first axis parallel");
    }
    if (algebra == Algebra::sequential) {
      fail(leaf, "its reducer is not declared associative", "give the Reducer an Algebra, if it has one");
    }
  }
}

void check_streaming(const StageData& stage) {
  if (!stage.storage.streamed || stage.writes_vectors()) return;
  refuse(*stage.storage.streamed,
         {fmt::format("{0}.stream_stores(): only vectors can be streamed, and {0} writes none", stage.name()),
          stage.describe_loops(), "vectorize a loop of its innermost axis"});
}

void check_reduction_order(const StageData& stage) {
  if (stage.formula.ranges().empty() || stage.formula.combiner().algebra == Algebra::commutative) return;
  if (keeps_reduction_order(stage)) return;
  Location where = stage.loops_changed.value_or(stage.definition->where);
  for (const Leaf& leaf : stage.leaves) {
    if (leaf.reduces && leaf.moved.is_known()) where = leaf.moved;
  }
  refuse(where,
         {fmt::format("the reduction loops of {} are out of order, and it is not declared commutative", stage.name()),
          stage.describe_loops(), "keep them in the order of the definition, or declare Algebra::commutative"});
}

Path common_path(const std::vector<Reader>& readers) {
  Path common = readers.empty() ? Path() : readers[0].path;
  for (const Reader& reader : readers) common.erase(std::ranges::mismatch(common, reader.path).in1, common.end());
  return common;
}

// The part of `around` that ends at the placement, if the placement is on it.
std::optional<Path> path_to(const Placement& placement, Path around) {
  if (placement.kind == Placement::Kind::root) return Path();
  const auto step = std::ranges::find_if(around, [&](const Step& candidate) {
    return candidate.stage->definition.get() == placement.stage && candidate.leaf->axis.same_as(placement.loop);
  });
  if (step == around.end()) return std::nullopt;
  around.erase(std::next(step), around.end());
  return around;
}

std::string call_text(const StageData& stage, std::string_view verb, const Placement& placement) {
  if (placement.kind == Placement::Kind::root) return fmt::format("{}.{}_root()", stage.name(), verb);
  return fmt::format("{}.{}_at({}, {})", stage.name(), verb, placement.stage->name, placement.loop.name());
}

std::string legal_places(const Path& path) {
  std::vector<std::string> places{"root"};
  for (const Step& step : path) {
    if (step.leaf->kind == LoopKind::vectorized) break;
    places.push_back(step.name());
  }
  return fmt::format("the legal places are {}", fmt::join(places, ", "));
}

// Gives the loops around the stage.
Path check_computed(const StageData& stage, const std::vector<Reader>& readers) {
  const auto& [placement, where] = stage.computed;
  if (placement.kind == Placement::Kind::root) return {};
  Path common = common_path(readers);
  if (placement.kind == Placement::Kind::inlined) return common;
  const std::string call = call_text(stage, "compute", placement);
  const std::optional<Path> path = path_to(placement, common);
  if (!path) {
    std::vector<std::string> outside;
    for (const Reader& reader : readers) {
      if (!path_to(placement, reader.path)) outside.push_back(reader.stage->name());
    }
    outside.erase(std::unique(outside.begin(), outside.end()), outside.end());
    refuse(where, {.cause = fmt::format("{}: that loop does not enclose every reader: {} is read outside it, by {}",
                                        call, stage.name(), fmt::join(outside, ", ")),
                   .hint = legal_places(common)});
  }
  for (const Step& step : *path) {
    if (step.leaf->kind != LoopKind::vectorized) continue;
    refuse(where,
           {.cause = fmt::format("{}: {} is vectorized, and its lanes cannot each hold a stage", call, step.name()),
            .hint = legal_places(common) + "; or use compute_inline"});
  }
  if (path->size() > max_loop_depth) {
    refuse(where, {.cause = fmt::format("{}: it would be inside more than the limit of {} loops", call, max_loop_depth),
                   .hint = "attach the stages of a long chain to one loop, not each to the next"});
  }
  return *path;
}

void check_stored(const StageData& stage, const Path& computed) {
  if (!stage.stored) return;
  const auto& [placement, where] = *stage.stored;
  const std::string call = call_text(stage, "store", placement);
  const std::optional<Path> path = path_to(placement, computed);
  if (!path) {
    refuse(where,
           {.cause = fmt::format("{}: that loop does not enclose the place where {} is computed", call, stage.name()),
            .hint = legal_places(computed)});
  }
  for (const Step& step : computed | std::views::drop(path->size())) {
    if (!stage.storage.paddings.empty()) {
      refuse(where, {.cause = call + ": the fill of pad_storage would overwrite what the window keeps",
                     .hint = "use storage_align instead, or drop one of the two"});
    }
    if (step.leaf->kind != LoopKind::parallel) continue;
    refuse(where,
           {.cause = fmt::format("{}: the threads of the parallel loop {} would share its storage", call, step.name()),
            .hint = fmt::format("store it at {}, or further in", step.name())});
  }
}

void check_scopes(const ScheduleData& schedule, const std::vector<const StageData*>& order) {
  for (const auto& scope : schedule.scopes) {
    const auto is_in_it = [&](const StageData* stage) { return stage->storage.scope == scope.first; };
    if (!scope.first.empty() && std::ranges::any_of(order, is_in_it)) continue;
    refuse(scope.second.where, {.cause = fmt::format("no cache is in the scope \"{}\"", scope.first),
                                .hint = "spell it as in cache_read or cache_write"});
  }
}

// What a stage reads, each with the number of its own loops that lie around the read.
std::vector<std::pair<Tensor, size_t>> reads_of(const StageData& stage) {
  std::vector<std::pair<Tensor, size_t>> reads;
  for (const Tensor& source : stage.formula.sources()) reads.emplace_back(source, stage.leaves.size());
  for (const Tensor& input : stage.formula.whole_inputs()) reads.emplace_back(input, 0);
  for (const ReduceRange& range : stage.formula.ranges()) {
    for (const Expr& e : find_all({range.begin, range.end}, Op::read)) {
      reads.emplace_back(tensor_of(e), first_loop_of(stage, range.axis));
    }
  }
  return reads;
}

}  // namespace

void check_legality(const ScheduleData& schedule, const std::vector<const StageData*>& order) {
  check_scopes(schedule, order);
  std::unordered_map<const StageData*, std::vector<Reader>> readers;
  for (const StageData* stage : std::views::reverse(order)) {
    if (stage->is_inlined()) check_inlined(*stage);
    check_dense(*stage, *stage);
    check_marks(*stage);
    check_streaming(*stage);
    check_reduction_order(*stage);
    const Path around = check_computed(*stage, readers[stage]);
    check_stored(*stage, around);
    readers.erase(stage);
    for (const auto& [tensor, depth] : reads_of(*stage)) {
      const StageData& source = schedule.stage_of(tensor);
      check_dense(source, *stage);
      Path path = around;
      for (size_t k = 0; k < depth && !stage->is_inlined(); ++k) path.push_back({stage, &stage->leaves[k]});
      readers[&source].push_back({stage, std::move(path)});
    }
  }
}

}  // namespace taut::detail
