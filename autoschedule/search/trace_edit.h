// Makes a trace out of parts of others. A call that is left out takes with it those that use what it made:
//
//   o, i = split(x, 8); vectorize(i); parallel(y)    without the split    is    parallel(y)
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "schedule/trace.h"

namespace taut::detail {

// The stage whose loops or storage an instruction concerns. For a copy of a tensor that is the first of its readers.
size_t subject_of(const Instruction& instruction);
// For each stage of a trace, the stage of the graph that it is, or that it was made for.
std::vector<size_t> owners_in(const TraceData& trace);

class TraceEditor {
 public:
  // For each stage of a trace's graph, its number in the new graph, if it has one.
  using Numbers = std::vector<std::optional<size_t>>;
  // It gets an instruction's position. For `precompute` it is asked about each of the stages.
  using Filter = std::function<bool(size_t position, size_t subject)>;

  // The first `given` instructions of the first trace are the user's, and stay as they are.
  explicit TraceEditor(std::vector<TraceData::GraphStage> graph, size_t given = 0);

  // Gives the new number of each of the trace's stages. With no numbers, the graphs are the same.
  Numbers append(const TraceData& trace, const Filter& keeps, Numbers numbers = {});

  // All the calls of `precompute` become one, at the end.
  Trace finished() const;
  const TraceData& without_precompute() const { return trace_; }
  const std::vector<TensorId>& precomputed() const { return precomputed_; }

 private:
  TraceData trace_;
  std::vector<TensorId> precomputed_;
  size_t given_, stages_, loops_ = 0;
};

}  // namespace taut::detail
