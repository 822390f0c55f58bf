// What a Schedule holds.
#pragma once

#include <taut/schedule.h>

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

// What a directive asked for, with its line.
template <class T>
struct Directed {
  T value;
  Location where;
};

struct Split {
  enum class By : uint8_t { factor, parts };

  Axis parent, outer, inner;
  By by;
  int64_t count;
  Tail tail;
};

struct Fuse {
  Axis outer, inner, fused;
};

using Relation = std::variant<Split, Fuse>;

struct Lookahead {
  Tensor source;
  int64_t distance;
};

// One of a stage's present loops.
struct Leaf {
  Axis axis;
  bool reduces = false;
  LoopKind kind = LoopKind::serial;
  Location marked = {};  // Of the directive that set the kind.
  Location moved = {};   // Of the last reorder that named it.
  std::vector<Directed<Lookahead>> prefetches = {};
};

struct Placement {
  enum class Kind : uint8_t { root, inlined, at };

  Kind kind = Kind::root;
  const Definition* stage = nullptr;
  Axis loop = {};
};

struct Alignment {
  int64_t factor, offset;
};

struct Padding {
  int64_t multiple;
  Expr fill;
};

// Maps are by axis.
struct Storage {
  std::string scope;
  std::optional<Directed<std::vector<int>>> order;  // The axes, outermost first.
  std::map<int, Directed<Alignment>> alignments;
  std::map<int, Directed<Padding>> paddings;
  std::optional<Directed<int64_t>> capacity;
  std::optional<Location> keep_box;
  std::optional<Location> streamed;
};

struct StageData {
  std::shared_ptr<const Definition> definition;
  Formula formula;
  bool is_output = false;
  std::vector<Relation> relations = {};        // In the order made.
  std::vector<Leaf> leaves = {};               // Outermost first.
  std::optional<Location> loops_changed = {};  // Of the first directive on its loops.
  Directed<Placement> computed = {};           // Until a directive places it, the line is that of its definition.
  bool is_placed = false;
  std::optional<Directed<Placement>> stored = {};
  Storage storage = {};
  std::vector<const Definition*> caches = {};  // The caches and partials that took over some of its work.
  std::set<const Definition*> attached = {};   // At least the stages that are attached to it.

  const std::string& name() const { return definition->name; }
  Tensor tensor() const { return {definition, 0}; }
  bool is_input() const { return formula.is_input(); }
  bool is_inlined() const { return computed.value.kind == Placement::Kind::inlined; }
  // Whether a vectorized loop runs over its elements.
  bool writes_vectors() const;
  // The line of one directive that moves its elements in memory, and of any one about its storage.
  std::optional<Location> layout_directive() const;
  std::optional<Location> storage_directive() const;
  std::optional<size_t> position_of(const Axis& loop) const;
  // Its axes in memory, outermost first.
  std::vector<int> storage_order() const;
  // "loops of C: i, j, k"
  std::string describe_loops() const;
};

struct ScheduleData {
  std::vector<Tensor> outputs;
  std::unordered_map<const Definition*, StageData> stages;
  std::map<std::string, Directed<ScopeOptions>, std::less<>> scopes;

  StageData& stage_of(const Tensor& tensor) { return stages.at(tensor.shared().get()); }
  const StageData& stage_of(const Tensor& tensor) const { return stages.at(tensor.shared().get()); }
  // As stage_of, but refuses a tensor of another graph.
  StageData& find(const Tensor& tensor, Location where);
  // Adds a stage that has its default loops.
  StageData& add(const Tensor& tensor);
  // What is computed or stored at a loop goes with it when it is split, fused or handed to another stage.
  void move_attachments(const StageData& from, const Axis& loop, StageData& to, const Axis& new_loop);
  // Producers first. The order does not depend on that of the directives.
  std::vector<const StageData*> in_order() const;
};

}  // namespace taut::detail
