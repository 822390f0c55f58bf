// What auto_schedule decides before it gives any directive: where each stage is computed. For relu(matmul(x, w)) + y,
// followed by a softmax:
//
//   matmul     in_tiles of add        max, exp, sum    in_rows of softmax
//   relu       inlined                softmax          root
//   add        root
#pragma once

#include <taut/target.h>

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "autoschedule/ranking.h"
#include "autoschedule/register_tile.h"
#include "schedule/stage_data.h"

namespace taut::detail {

struct StagePlan {
  enum class Place : uint8_t {
    root,
    inlined,
    in_rows,   // Inside the first `depth` loops of `host`, which run over its own first axes too.
    in_tiles,  // A contraction, inside each tile of `host`.
    in_steps,  // A short reduction, inside each step of the reduction of `host`.
    precomputed,
  };
  // One read of it.
  struct Use {
    StagePlan* reader;  // A stage that is not inlined.
    Expr read;          // Over the reader's axes.
  };

  Tensor tensor;
  const StageData* data;
  Formula formula;               // As it was before auto_schedule gave any directive.
  bool is_free = false;          // No directive has touched it, and it has loops to schedule.
  bool is_free_scatter = false;  // Likewise for a scatter, which stays at root.
  bool is_pinned = false;        // It must be stored whole.
  bool is_constant = false;      // It depends on constants alone, and is small enough to keep.
  bool is_epilogue = false;      // A map that a contraction leads to, and to nothing else.

  // These count what is inlined into it.
  std::vector<Use> uses = {};
  std::vector<Expr> reads = {};  // Of the stages that are not inlined, over its own axes.
  double cost = 0;               // Of one iteration, in additions.
  size_t nodes = 0;
  bool has_borders = false;       // It compares an index, as padding does.
  bool has_cases = false;         // It chooses what to compute by one of its phases.
  std::vector<Expr> phases = {};  // See `phases_in`.

  Place place = Place::root;
  StagePlan* host = nullptr;
  int depth = 0;  // For a root stage, the most of its loops that another stage may be attached inside.
  std::vector<StagePlan*> attached = {};
  std::optional<RegisterTile> tile = {};

  // A root stage with a tile may compute other root stages for each block of its rows.
  std::vector<StagePlan*> in_blocks = {};  // Consumers first.
  int64_t block_rows = 0;
  // One without may compute them for each band of its rows.
  std::vector<StagePlan*> in_bands = {};
  int band_axis = 0;
  bool is_in_blocks = false;  // Or in bands.

  bool reduces() const { return formula.is<Formula::Reduction>(); }
  const Formula::Scan* scan() const { return formula.as<Formula::Scan>(); }
  bool is_map() const { return formula.is<Formula::Map>(); }
  bool calls_extern() const;
  // The extent of one of its ranges, for an element in the middle.
  int64_t steps(const ReduceRange& range) const;
  // How often its body runs in one iteration of its first loops.
  double iterations(int first_loops = 0) const;
};

// The plans of all stages, producers first. They point at one another, which a deque allows.
class GraphPlan {
 public:
  GraphPlan(const ScheduleData& schedule, const Target& target);
  GraphPlan(const GraphPlan&) = delete;
  GraphPlan& operator=(const GraphPlan&) = delete;

  StagePlan& of(const Tensor& tensor) const { return *by_definition_.at(tensor.shared().get()); }
  // Null for a stage that a directive has added since, or that the outputs no longer need.
  StagePlan* find(const Tensor& tensor) const;

  // Of the nestings for a stage whose reads are all known.
  const Ranking& ranking_of(const StagePlan& stage) const;
  const Ranking& ranking_of(Workload work) const;

  const Target& target;
  std::deque<StagePlan> stages;

 private:
  mutable std::map<Workload, Ranking> rankings_;
  mutable std::unordered_map<const StagePlan*, const Ranking*> ranked_stages_;
  std::unordered_map<const Definition*, StagePlan*> by_definition_;
};

// Decides which stages are inlined and which are precomputed, and fills in the uses, reads and costs.
void choose_inlined_stages(GraphPlan& plan);

// Whether it is a short reduction, of which each step of one other reduction takes a vector: the dot products of the
// groups of quantized weights are.
bool feeds_steps(const StagePlan& stage);

// Gives contractions their tiles, and attaches reductions inside the tiles or the steps of their readers.
void choose_tiles(GraphPlan& plan);

// Attaches stages inside the rows of their readers. A row that is one of a few large planes had better go in bands.
enum class Rows : uint8_t { small, of_any_size };
void choose_stages_in_rows(GraphPlan& plan, Rows size);

// Decides which root stages are computed in blocks of the rows of a contraction.
void choose_blocks(GraphPlan& plan);

// Likewise in bands of the rows of an image, which may have this many planes, such as colours.
inline constexpr int64_t most_planes = 8;
void choose_bands(GraphPlan& plan);

// Whether it is an output that no stage reads, and too large for a cache whatever its sizes are.
bool is_far_output(const StagePlan& stage);

// Whether a stage, of itself, may give other values in another call.
bool varies(const StageData& stage);

}  // namespace taut::detail
