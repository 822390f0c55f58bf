// What bound inference finds: every loop nest of the program, and the region that each computes.
//
// Take C(i) = P(i) + P(i + 1), with i split by 8 and P computed at the outer loop:
//
//   for o in 0..4                        C has one Realization, at root, with one Nest of two Loops.
//     for j in 0..9                      P has one Realization, at the LoopLevel inside `o`. Its RegionData is one Run
//       P[j] = ...                       of one Dim, with origin 8 * o and size 9.
//     for k in 0..8
//       C[8 * o + k] = P[k] + P[k + 1]   The two reads are the Accesses of C's nest, and the Uses of P's run.
#pragma once

#include <taut/bounds.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "schedule/stage_data.h"
#include "te/arith/facts.h"

namespace taut::detail {

// Runs `variable` from 0 up to `extent`.
struct Loop {
  enum class Role : uint8_t {
    spatial,    // Made from the stage's own axes: each iteration computes other elements.
    reduction,  // Made from its reduction axes: all iterations take values into the same elements.
    scan,       // Made from the axis of a scan: each iteration computes an element, from the state of the one before.
    update,     // Made from the domain of a scatter: each iteration is one update, wherever that lands.
    round,      // That of a recurrence: each iteration computes its body again, from other states.
    slot,       // Added by a slot layout that has several dims for one axis. No directive can name it.
  };

  Expr variable, extent;
  LoopKind kind = LoopKind::serial;
  Role role = Role::spatial;
  Axis axis = {};  // The loop as directives name it. Null for a slot loop.

  bool reduces() const { return role == Role::reduction || role == Role::scan; }
};

// The loops around a point of the program, outermost first, and the conditions under which it is reached.
struct Context {
  std::vector<Loop> loops = {};
  std::vector<Expr> guards = {};
  // More such conditions, which are there only because some window slides. They are kept out of `guards` and of all
  // Facts, so that a region is chosen just as it would be without the windows, and can only shrink from there.
  std::vector<Expr> window_guards = {};

  // The same, with the window guards among the others.
  Context with_window_guards() const;
  // Gathers them afresh. LoopLevel::facts has those of a nest ready.
  Facts facts() const;
  // The variables of the loops from this one inwards.
  std::vector<Expr> variables_from(size_t first) const;
};

struct Nest;

// The inside of a nest's first `depth` loops. With no nest, the root of the program.
struct LoopLevel {
  const Nest* nest = nullptr;
  size_t depth = 0;

  Context context() const;
  Facts facts() const;
  // The number of loops around it, in all nests.
  size_t loop_count() const;
  // Whether the other level is this one, or lies inside it.
  bool encloses(const LoopLevel& other) const;
  bool operator==(const LoopLevel&) const = default;
};

// One read of a tensor.
struct Access {
  LoopLevel level;
  Context context;   // Its guards include the read's own.
  Expr read;         // Over the loops of the context, and simplified.
  Expr written;      // The same before it was simplified.
  Expr within = {};  // The extent or guard that it is part of. Null for the nest's values and offset.
  Facts facts = {};  // Those of the context, and that the read lies in its tensor. Not gathered for inputs.
};

// One dimension of a run: `coordinate` takes the values origin .. origin + size - 1.
struct Dim {
  Expr coordinate;             // A variable that stands for the position along this dimension.
  Expr origin;                 // Over the loops outside the stage.
  Expr size;                   // Over sizes alone.
  int axis = 0;                // The axis of the tensor whose loops run over it.
  Expr first = {}, last = {};  // The coordinates that are needed in this iteration. Null if not known.
};

// What a sliding window saves along one loop: the points that an earlier iteration has left in the buffer.
struct Reuse {
  size_t loop;      // Its position among the loops around the stage.
  ExprMap earlier;  // That iteration: a value for each loop in which it differs from this one.
  Expr fresh;       // Over the coordinates and the outer loops. It holds for the points that it did not leave.
};

// The part of a scatter's domain whose updates can land in a run.
struct UpdateRegion {
  std::vector<Dim> dims;      // One per axis of the domain, which is its coordinate.
  std::vector<Expr> targets;  // One per axis of the tensor. Null where the run has all of that axis.
};

// A rectangle of coordinates, and the element that each point of it stands for. A box is one run whose
// indices are its coordinates; slots are any other.
struct Run {
  std::vector<Dim> dims;      // Outermost first.
  std::vector<Expr> indices;  // One per axis of the tensor: over coordinates, outer loops and maybe data.
  std::vector<Expr> guards;   // Over the same. A point is computed where all hold.

  // The accesses that it serves, and where each finds its element: one expression per dim, over its loops.
  struct Use {
    const Access* access;
    std::vector<Expr> coordinates;
  };
  std::vector<Use> uses = {};

  // Of a sliding window. A point is computed only if it is fresh along each of these loops.
  std::vector<Reuse> reuses = {};
  // Like `guards`, but they hold because the readers are windows, which skip what would read the other points.
  std::vector<Expr> window_guards = {};
  // Of a scatter that is not computed whole.
  std::optional<UpdateRegion> updates = {};
};

// What a stage holds in one iteration of the loop at which it is computed.
struct RegionData {
  std::vector<Run> runs;
  bool is_box = true;
  std::vector<Expr> extents = {}, strides = {};  // One per axis of the tensor.
  Expr elements = {};
  // One per run: the place in the buffer of a point, over the run's coordinates and the outer loops.
  std::vector<Expr> offsets = {};
  Expr ring_offset = integer(0);        // The part of each offset that picks a copy of a ring.
  std::vector<std::string> notes = {};  // For the report: what kept it from being smaller, or how it slides.
};

struct Realization;

// A condition of a nest, tested inside its first `depth` loops and after the guards before it.
struct Guard {
  Expr condition;
  size_t depth;
  bool reduces = false;         // It concerns the loops that reduce, so the first state does not wait on it.
  bool is_from_window = false;  // See Context::window_guards.
};

// The loops that compute one run. All expressions are over these loops and those around them, with inlined
// stages written out and every effect guarded.
struct Nest {
  enum class Kind : uint8_t { map, reduction, scan, scatter, rounds, call };

  const Realization* realization = nullptr;
  const Run* run = nullptr;
  Kind kind = Kind::map;  // The first nest of a scatter is the map that copies its base.
  std::vector<Loop> loops = {};
  std::vector<Guard> guards = {};
  std::vector<Expr> indices = {};  // The element that an iteration computes.
  Expr offset = {};                // Its place in the buffer.
  ExprMap axes = {};               // The axes and reduction axes of the stage's formula.
  // For a map the results, and for rounds whether this one runs. Else the next state, over the combiner's variables.
  std::vector<Expr> values = {};
  std::vector<Expr> initial = {};  // The state with which a scan starts.
  Combiner combiner = {};          // Its `finish` is guarded.
  std::deque<Access> accesses = {};
  std::vector<Facts> facts = {};  // By depth: what is known inside that many of its loops, and their guards.
};

// A stage at one loop level. A stage that is attached to one with several runs has a realization in each of them.
struct Realization {
  const StageData* stage = nullptr;
  LoopLevel computed = {}, stored = {};  // Either may be further out than the schedule says: see placement.h.
  Context around = {};                   // That of `computed`.
  RegionData region = {};
  std::deque<Nest> nests = {};
};

// How the caller's array for an argument lies in memory, where that is more than dense storage of its own.
struct ArgumentView {
  Expr origin;                // The offset of the element whose indices are all 0.
  std::vector<Expr> strides;  // One per axis.

  // Of an output in place, whose array already has some of its elements.
  bool holds_base = false;        // It is a scatter, and the array is its base.
  std::vector<Expr> starts = {};  // It appends, and these are the first indices to compute.
};
using ArgumentViews = std::unordered_map<const Definition*, ArgumentView>;

struct Plan {
  ScheduleData schedule;                 // A copy, into which the rest points.
  std::vector<const StageData*> order;   // All stages, producers first.
  std::deque<Realization> realizations;  // Consumers first. Inputs have one too, without nests.
  BoundOptions options;
  // Each stage's realizations. An inlined stage has none.
  std::unordered_map<const Definition*, std::vector<const Realization*>> realized = {};
  ArgumentViews views = {};
};

// What `infer_bound` does, for arguments that lie in these views.
std::shared_ptr<Plan> infer_plan(const ScheduleData& schedule, const BoundOptions& options, ArgumentViews views = {});

// "root", or "C.i_outer".
std::string level_name(const LoopLevel& level);

}  // namespace taut::detail
