// What a Trace holds: one instruction for each primitive that succeeded.
//
//   auto [outer, inner] = s[c].split(c.axis(0), 8);      split      stage 2, axis 0 of stage 2, 8, guard
//   s[c].vectorize(inner);                               vectorize  stage 2, made loop 1
//
// Nothing in it points into a graph, so it applies to any equal graph, in this process or in another.
#pragma once

#include <taut/schedule.h>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "schedule/primitive.h"

namespace taut::detail {

// The graph's own stages are numbered first, producers first. Those that instructions add follow in order.
struct StageId {
  size_t number;
};

struct TensorId {
  size_t stage;
  size_t result = 0;
};

struct LoopId {
  enum class Kind : uint8_t {
    axis,         // Axis `number` of the definition of `stage`.
    reduce_axis,  // Likewise.
    made,         // The loops that instructions make are numbered in order, through the whole trace.
  };

  Kind kind;
  size_t number;
  size_t stage = 0;
};

// A value of any element type, held exactly.
struct Number {
  std::variant<int64_t, uint64_t, double> value;
};

// A trace holds no code. Whoever replays it brings the intrinsics and engines of these names.
struct IntrinsicName {
  std::string name;
};
struct EngineName {
  std::string name;
};

// There is one alternative for each ParameterKind.
using Argument = std::variant<StageId, TensorId, std::vector<TensorId>, LoopId, std::vector<LoopId>, int64_t,
                              std::string, Number, SplitOptions, ScopeOptions, IntrinsicName, EngineName>;

struct Instruction {
  Primitive primitive;
  std::vector<Argument> arguments;
  // The names of what it made. They only give printed code its variables.
  std::vector<std::string> new_loops = {};
  std::vector<std::string> new_stages = {};
};

struct TraceData {
  struct GraphStage {
    std::string name;
    std::string outline;  // Two graphs are equal if these are: "map f32(8, ?), reading 0 1".
  };

  std::vector<GraphStage> graph;
  std::vector<Instruction> instructions;
};

// Makes the calls of a trace that go beyond those which the schedule has had, with which the trace must start.
void replay_rest(Schedule& schedule, const TraceData& trace, Location where);

// The instructions from `first` on as a block of C++. They must not use a loop that an earlier one made.
std::string cpp_block(const TraceData& trace, size_t first);
[[gnu::visibility("default")]] std::string python_lines(const TraceData& trace, size_t first);

}  // namespace taut::detail
