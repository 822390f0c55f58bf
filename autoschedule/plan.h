// What auto_schedule decides before it gives any directive: where each stage is computed, and along which axes.
#pragma once

#include <taut/target.h>

#include <deque>
#include <optional>
#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

// The accumulators of a contraction that stay in registers: `rows` of one axis by `vectors` along another.
struct RegisterTile {
  int row_axis, column_axis;
  int64_t rows, vectors, lanes;
  std::vector<Expr> panel_reads;   // Those of its own reads that vary along the columns.
  std::optional<int> packed_axis;  // If there is one such read, and the column is one of its indices: which.
};

struct StagePlan {
  enum class Place : uint8_t {
    root,
    inlined,
    in_rows,   // Inside the first `depth` loops of `host`, which run over its own first axes too.
    in_tiles,  // A contraction, inside each tile of `host`.
    ahead,     // Precomputed.
  };
  struct Use {
    StagePlan* reader;  // A stage that is not inlined.
    Expr read;          // Over the reader's axes.
  };

  Tensor tensor;
  const StageData* data;
  bool is_free = false;    // No directive has touched it, and it has loops to schedule.
  bool is_pinned = false;  // It must be stored whole.
  bool is_constant = false;
  std::vector<Use> uses = {};
  std::vector<Expr> reads = {};  // Of the stages that are not inlined, over its own axes.
  double cost = 0;               // Of one iteration, in additions, with what is inlined.
  size_t nodes = 0;              // Likewise.
  bool has_borders = false;      // It, or what is inlined, compares an index, as padding does.

  Place place = Place::root;
  StagePlan* host = nullptr;
  int depth = 0;
  std::vector<StagePlan*> attached = {};
  std::optional<RegisterTile> tile = {};

  const Formula& formula() const { return data->formula; }
  bool reduces() const { return formula().is<Formula::Reduction>(); }
  // How often its body runs in one iteration of its first loops.
  double iterations(int first_loops = 0) const;
};

// Producers first.
std::deque<StagePlan> plan_stages(const ScheduleData& schedule, const Target& target);

// Whether a stage, of itself, may give other values in another call.
bool varies(const StageData& stage);

// The value of an extent, if all sizes are fairly large.
int64_t estimate(const Expr& extent);
// How far one step of an axis moves a read, in elements. Nothing if that differs from step to step.
std::optional<int64_t> stride_of(const Expr& read, const Axis& axis);
// Whether some of the reads move along the axis, and each of those by one element.
bool is_dense_along(const std::vector<Expr>& reads, const Axis& axis);

// The last axis that has more than one element, or -1.
int last_long_axis(const Tensor& tensor);
// The elements in a vector of the stage's values.
int64_t lanes_of(const StagePlan& stage, const Target& target);
// Whether the lanes of a reduction had better run along a reduction axis than along its last own axis.
bool reduces_in_lanes(const StagePlan& stage, const Target& target);
// For a map that reads across its last axis, the other axis, along which it reads densely.
std::optional<int> transposed_axis(const StagePlan& stage, const Target& target);

// Whether it sums products that two of its axes each reuse, and the best tile for that.
bool is_contraction(const StagePlan& stage);
RegisterTile choose_tile(const StagePlan& stage, const Target& target);

}  // namespace taut::detail
