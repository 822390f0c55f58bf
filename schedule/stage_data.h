// What a Schedule holds: for each stage its formula, its loops, its place and its storage.
//
// As in TVM, a stage's loops are a list of leaves, and its relations say how they came from the formula's axes:
//
//   split(i, 8); fuse({i_inner, j})     relations: i -> (i_outer, i_inner); (i_inner, j) -> i_inner_j
//                                       leaves:    i_outer, i_inner_j
//
// No extent is kept, because it depends on the region that bound inference gives the stage.
#pragma once

#include <taut/schedule.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "schedule/loop_kind.h"
#include "te/tensor/definition.h"

namespace taut::detail {

struct Instruction;

// What a directive asked for, with its line for the errors that only the finished schedule shows.
template <class T>
struct Directed {
  T value;
  Location where;
};

struct Split {
  enum class By : uint8_t { factor, parts };

  Axis parent, outer, inner;
  By by;
  int64_t count;  // The inner loop's extent if it is by a factor, and else the outer one's.
  Tail tail;
};

struct Fuse {
  Axis outer, inner, fused;
};

using Relation = std::variant<Split, Fuse>;

// What `prefetch` asked for.
struct Lookahead {
  Tensor source;
  int64_t distance;
};

// What `tensorize` asked for.
struct Tensorized {
  Axis loop;
  Intrinsic intrinsic;
};

// One of a stage's present loops.
struct Leaf {
  Axis axis;
  bool reduces = false;  // Two of its iterations may update the same element, or the same state of a scan.
  LoopKind kind = LoopKind::serial;
  Location marked = {};  // Of the directive that set the kind.
  Location moved = {};   // Of the last reorder that named it.
  std::vector<Directed<Lookahead>> prefetches = {};
};

// Where a stage is computed or stored.
struct Placement {
  enum class Kind : uint8_t { root, inlined, at };

  Kind kind = Kind::root;
  const Definition* stage = nullptr;  // For `at`: inside this loop of this stage.
  Axis loop = {};
};

struct Alignment {
  int64_t factor, offset;
};

struct Padding {
  int64_t multiple;
  Expr fill;  // A constant of the tensor's type.
};

// What the storage primitives asked for. The maps are by axis.
struct Storage {
  std::string scope;
  std::optional<Directed<std::vector<int>>> order;  // The axes, outermost first.
  std::map<int, Directed<Alignment>> alignments;
  std::map<int, Directed<Padding>> paddings;
  std::optional<Directed<int64_t>> capacity;
  std::optional<Location> keep_box;
  std::optional<Location> streamed;
  std::optional<Directed<int64_t>> ring;  // Its copies.
  std::optional<Directed<CopyEngine>> engine;
};

// What a primitive does to a formula: `cache_read` redirects its reads, for one.
using FormulaEdit = std::function<Formula(Formula)>;

struct StageData {
  std::shared_ptr<const Definition> definition;
  Formula formula;  // As the user wrote it, but for `edits`. Loops are built from `meaning()` instead.
  bool is_output = false;
  size_t number = 0;                     // As a trace names it.
  std::vector<Relation> relations = {};  // In the order made.
  std::vector<Leaf> leaves = {};         // Outermost first.
  Directed<Placement> computed = {};     // Until a directive places it, the line is that of its definition.
  std::optional<Directed<Placement>> stored = {};
  Storage storage = {};
  std::optional<Directed<Tensorized>> tensorized = {};
  std::vector<const Definition*> caches = {};  // The caches and partial results that took over some of its work.
  std::set<const Definition*> attached = {};   // The stages that are attached to it, and maybe some that once were.

  // The Formula::States of which it is the first value, or the next.
  const Definition* computed_into = nullptr;
  // Set by `place_in_rounds`: the innermost recurrence in each round of which it has a new value.
  const Definition* recurrence = nullptr;

  // The line of its first directive of each Concern, if it has had one. A change of layout is one of storage too.
  std::optional<Location> loops_changed = {}, placement_changed = {}, storage_changed = {}, layout_changed = {};

  // `formula` is that of `origin` after these edits. It has no origin if a primitive wrote it, as for a plain copy.
  const Definition* origin = nullptr;
  std::vector<FormulaEdit> edits = {};

  const std::string& name() const { return definition->name; }
  Tensor tensor() const { return {definition, 0}; }
  bool is_input() const { return formula.is_input(); }
  bool is_inlined() const { return computed.value.kind == Placement::Kind::inlined; }
  bool is_round() const { return definition->formula.is<Formula::Round>(); }
  // Whether the caller or a recurrence holds it, so that a schedule cannot say where and how.
  bool has_fixed_storage() const { return is_output || computed_into != nullptr; }
  // Whether a vectorized loop runs over its elements.
  bool writes_vectors() const;
  bool has_loop(LoopKind kind) const { return std::ranges::count(leaves, kind, &Leaf::kind) > 0; }
  bool uses_tensor_cores() const;
  std::optional<size_t> position_of(const Axis& loop) const;
  // Its axes in memory, outermost first.
  std::vector<int> storage_order() const;
  // "loops of C: i, j, k"
  std::string describe_loops() const;

  // The meaning of its origin after the same edits. So a schedule moves the checks and the fused multiply-adds of a
  // definition about, and never decides them. It throws what `meaning_of` throws.
  Formula meaning() const;
  void edit_formula(FormulaEdit edit);
  // For a formula that needs no check and has no arithmetic to fuse or to wrap.
  void replace_formula(Formula plain);
  // Says that its formula is that of another stage after one more edit.
  void derive_from(const StageData& other, FormulaEdit edit);
};

struct ScheduleData {
  std::vector<Tensor> outputs;
  std::unordered_map<const Definition*, StageData> stages;
  std::map<std::string, Directed<ScopeOptions>, std::less<>> scopes;

  // The trace, and what its numbers stand for. Copies of a schedule share their instructions.
  std::vector<std::shared_ptr<const Instruction>> instructions = {};
  std::vector<Tensor> by_number = {};  // The first `graph_stages` are the graph's own.
  size_t graph_stages = 0;
  std::vector<Axis> made_loops = {};

  StageData& stage_of(const Tensor& tensor) { return stages.at(tensor.shared().get()); }
  const StageData& stage_of(const Tensor& tensor) const { return stages.at(tensor.shared().get()); }
  // As stage_of, but refuses a tensor of another graph.
  StageData& find(const Tensor& tensor, Location where);
  // Adds a stage that has its default loops.
  StageData& add(const Tensor& tensor);
  // What is computed or stored at a loop goes with it when it is split, fused or handed to another stage.
  void move_attachments(const StageData& from, const Axis& loop, StageData& to, const Axis& new_loop);
  // Hands a stage's reduction loops, with their marks and what is attached to them, to a new stage that has them too.
  void hand_over_reduction_loops(StageData& from, StageData& to);
  // Producers first. The order does not depend on that of the directives.
  std::vector<const StageData*> in_order() const;
};

// Makes several calls as one: if `change` throws, the schedule is as it was. Its Stage handles stay valid either way.
void change_all_or_nothing(Schedule& schedule, const std::function<void(Schedule& draft)>& change);

// The element of each tensor at these axes.
std::vector<Expr> reads_at(const std::vector<Tensor>& tensors, const std::vector<Axis>& axes);

}  // namespace taut::detail
