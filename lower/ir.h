// The loop IR: what a schedule is lowered to, and what code generation reads.
//
// Its expressions are eager: select, && and || evaluate all their operands, and what must not always happen has a guard
// of its own (te/expr/op.h). Tensors are gone: memory is reached through Op::load alone.
//
// A statement evaluates each node of its expressions once, and LLVM shares values between statements and hoists them
// out of loops. So no Let is needed to save work.
#pragma once

#include <taut/tensor.h>

#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "lower/buffer.h"
#include "lower/effects.h"
#include "runtime/exhaustive.h"
#include "schedule/loop_kind.h"
#include "te/arith/facts.h"

namespace taut::detail {

struct StmtNode;
struct Unit;

// An immutable statement, of one of the kinds below. The empty one does nothing.
class Stmt {
 public:
  Stmt() = default;
  template <class Kind>
    requires(!std::same_as<Kind, Stmt>)
  Stmt(Kind statement);

  bool empty() const { return node_ == nullptr; }
  bool same_as(const Stmt& other) const { return node_ == other.node_; }
  // Null if it is of another kind.
  template <class Kind>
  const Kind* as() const;
  // Of one that is not empty.
  const StmtNode& node() const { return *node_; }

 private:
  std::shared_ptr<const StmtNode> node_;
};

// Runs `variable` from `begin` up to but without `end`; not at all if end <= begin.
//
// By the end of lowering no loop is unrolled, and a vectorized one runs from 0 to a constant of at most `max_lanes`.
// Inside it are only Store, Count and Block without buffers. The lanes run each Store together, and never write the
// same element.
struct For {
  Expr variable, begin, end;
  LoopKind kind = LoopKind::serial;
  Stmt body = {};

  // The same loop round another body.
  Stmt around(const Stmt& other) const;
  // What is known in its body.
  Facts inside(const Facts& outside) const { return outside.binding(variable, begin, end); }
};
inline constexpr int64_t max_lanes = 64;

// The loop of a recurrence. It runs `variable` from 0 up to `end`, but stops before a round in which `condition` is
// false. It is no For, so that no pass reshapes it or copies its body.
struct Rounds {
  Expr variable, end, condition;
  Stmt body = {};
};

// Gives a number from data a variable, so that the passes can reason about it. Never in a vectorized loop.
struct Let {
  Expr variable, value;
  Stmt body = {};
};

struct If {
  Expr condition;
  Stmt then = {}, otherwise = {};
};

// Evaluates all the values, and then writes each to the place of its target, an Op::load, under that one's guard.
struct Store {
  enum class Mode : uint8_t {
    plain,
    streamed,  // Whole vectors may bypass the caches. They must be visible by the end of the Produce.
    atomic,    // Each value is an update of what its target holds, which other threads of a GPU update too.
    early,     // It fills shared memory, and need not be done until a Sync waits for it.
  };

  std::vector<Expr> targets, values;
  Mode mode = Mode::plain;
};

// A hint to bring the cache line of an element near. The offset may lie outside the buffer. Never in a vectorized loop.
struct Prefetch {
  BufferRef buffer;
  Expr offset;
  bool is_for_writing = false;  // Other cores then give up their copies too.
};

// Evaluates an expression for its checks and calls.
struct Evaluate {
  Expr value;
};

// Statements in order. Each buffer starts undefined, and lives from the first statement that uses it to the last.
struct Block {
  std::vector<Stmt> statements;
  std::vector<BufferRef> buffers = {};
};

// Marks the code of LoopProgram::stages[stage]. A checked program times it, and a profiled one if it is at root.
struct Produce {
  int stage;
  Stmt body = {};
  Expr operations = integer(0), bytes = integer(0);  // What `measure_work` has found.
};

// In a checked program: one element of LoopProgram::stages[stage] is computed, in each lane where `guard` holds.
struct Count {
  int stage;
  Expr guard;
};

// A strided part of a buffer. The element at some indices lies at `offset` plus each index times its stride.
struct StridedWindow {
  BufferRef buffer;
  Expr offset;
  std::vector<Expr> extents, strides;
};
// All of a row-major buffer.
StridedWindow dense_window(const BufferRef& buffer, const std::vector<Expr>& shape);

// Runs LoopProgram::routines[routine] on windows: an extern stage, an intrinsic, or the start or the wait of a
// transfer.
struct CallRoutine {
  // What it does to its outputs.
  enum class Timing : uint8_t {
    writes,
    updates,  // It reads them too.
    starts,   // They are undefined until a call that waits on the same windows, and the inputs must stay until then.
    waits,
  };

  size_t routine;
  std::vector<StridedWindow> inputs, outputs;
  Timing timing = Timing::writes;
};

// Orders the work of a block of a GPU. All its threads come here.
struct Sync {
  enum class Kind : uint8_t {
    barrier,  // No thread goes on until all are here, and each then sees what the others wrote.
    commit,   // A thread's early stores since the last commit become a group.
    wait,     // A thread waits for its groups, but for the newest `pending` ones.
  };

  Kind kind;
  int64_t pending = 0;
};

// An instruction that the 32 threads of a warp run together. Each gives its operands, and gets values for its targets.
// runtime/simulator/warp_calls.cc spells out what each does.
struct WarpCall {
  enum class Kind : uint8_t {
    shuffle_down,              // A value and a constant distance: gets the value of the thread that much further on.
    load_matrices,             // A load, which only names the start of a row. Each target is a u32.
    load_transposed_matrices,  // Likewise.
    multiply_f16,              // Six u32 of packed factors, and four sums so far.
    multiply_bf16,
    multiply_i8,
  };

  Kind kind;
  std::vector<Expr> targets, operands;
};

// The last two kinds stand only in units (lower/unit.h), so no pass meets them.

// From here on, a buffer lives in one of the unit's slots of memory. What was there is gone.
struct Allocate {
  BufferRef buffer;
  size_t slot;
};

// Runs a unit on these variables and buffers. If it is a task, threads share out the range from `begin` to `end`.
// If it is a kernel for a GPU, this is its launch, with that range of blocks.
struct CallUnit {
  std::shared_ptr<const Unit> unit;
  Effects arguments;
  size_t first_label;  // Where the callee's labels start among the caller's.
  Expr begin = integer(0), end = integer(0);
};

using StmtKind = std::variant<For, Rounds, Let, If, Store, Prefetch, Evaluate, Block, Produce, Count, CallRoutine, Sync,
                              WarpCall, Allocate, CallUnit>;

struct StmtNode {
  explicit StmtNode(StmtKind kind) : kind(std::move(kind)) {}

  StmtKind kind;
  // For `effects_of`, which works them out when first asked.
  mutable std::once_flag has_effects;
  mutable Effects effects;
};

// Its deleter does not recurse, since the last owner of a deep nest may be on a small stack.
std::shared_ptr<const StmtNode> new_stmt_node(StmtKind kind);

template <class Kind>
  requires(!std::same_as<Kind, Stmt>)
Stmt::Stmt(Kind statement) : node_(new_stmt_node(std::move(statement))) {}

template <class Kind>
const Kind* Stmt::as() const {
  return node_ ? std::get_if<Kind>(&node_->kind) : nullptr;
}

// These drop what is empty, and fold what is constant.
Stmt block(std::vector<Stmt> statements, std::vector<BufferRef> buffers = {});
Stmt if_then(const Expr& condition, const Stmt& then, const Stmt& otherwise = {});
Stmt for_loop(const Expr& variable, const Expr& begin, const Expr& end, LoopKind kind, const Stmt& body);
Stmt store(const Expr& target, const Expr& value);
// The same for a statement of any kind.
Stmt folded(StmtKind kind);

}  // namespace taut::detail
