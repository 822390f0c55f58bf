// Where the stages of a random program stand so far, so that the next directive can suit them.
#pragma once

#include <optional>
#include <vector>

#include "schedule/stage_data.h"
#include "tests/fuzz/program.h"

namespace taut::fuzz {

// An upper estimate of a loop's extent, if that is a constant.
std::optional<int64_t> extent_of(const detail::StageData& stage, const Axis& loop);

// The first `depth` loops of a stage. With no stage, the root.
struct LoopLevel {
  Tensor stage = {};
  size_t depth = 0;

  bool operator==(const LoopLevel& other) const { return stage.same_as(other.stage) && depth == other.depth; }
};

// A view of the program's schedule, which need not be legal.
class ScheduleView {
 public:
  explicit ScheduleView(const RandomProgram& program) : program_(program) {}

  const detail::StageData& data(const Tensor& tensor) const { return program_.schedule->stage_of(tensor); }
  const detail::Leaf& loop_at(const LoopLevel& level) const { return data(level.stage).leaves[level.depth - 1]; }
  // Whether an intrinsic or an engine takes the place of that loop.
  bool is_replaced_by_a_call(const LoopLevel& level) const {
    const detail::StageData& stage = data(level.stage);
    return stage.storage.engine || (stage.tensorized && level.depth > stage.position_of(stage.tensorized->value.loop));
  }

  std::vector<Tensor> readers_of(const Tensor& tensor) const;
  // The same, with its own readers in place of each that is inlined.
  std::vector<Tensor> readers_past_inlining(const Tensor& tensor) const;

  // Whether it reads no placeholder, size or extern function, directly or through other stages.
  bool is_made_of_constants(const Tensor& tensor) const;

  // The levels around a stage, outermost first.
  std::vector<LoopLevel> levels_around(const Tensor& stage) const { return levels_down_to(level_of(stage)); }
  // The same, and then those of its own loops.
  std::vector<LoopLevel> levels_inside(const Tensor& stage) const {
    return levels_down_to({stage, data(stage).leaves.size()});
  }

  // How many of a stage's loops lie around some other stage's computation.
  size_t loops_with_attachments(const Tensor& stage) const;
  // Whether a stage that is computed inside this one has been given a place for its storage.
  bool is_slid_over(const Tensor& stage) const;

 private:
  // Where it is computed.
  LoopLevel level_of(const Tensor& stage) const;
  // Ends early where the attachments form a cycle.
  std::vector<LoopLevel> levels_down_to(LoopLevel level) const;

  const RandomProgram& program_;
};

}  // namespace taut::fuzz
