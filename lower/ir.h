// The loop IR.
//
// Its expressions are eager: select, && and || evaluate all their operands, and what must not always happen
// has a guard of its own (te/expr/node.h). Tensors are gone: memory is reached through Op::load alone.
#pragma once

#include <taut/kernel.h>

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "schedule/loop_kind.h"
#include "te/arith/facts.h"
#include "te/expr/node.h"
#include "te/expr/walk.h"

namespace taut::detail {

struct Buffer : Symbol {
  using Symbol::Symbol;

  DType type = DType::f32;
  Expr elements;          // Over the program's sizes alone, and never negative.
  int64_t alignment = 1;  // In bytes, of one that a Block declares; at least a cache line is given anyway.
  std::string scope;
  Expr skew = integer(0);  // The elements before it in its first cache line. A variable, if the caller owns it.
};
using BufferRef = std::shared_ptr<const Buffer>;

inline bool may_fit_in_registers(const Buffer& buffer) {
  return buffer.elements.as_int().value_or(INT64_MAX) <= 4096 / byte_size(buffer.type);
}

std::shared_ptr<Buffer> new_buffer(std::string name, DType type, Expr elements);
Expr load(const BufferRef& buffer, const Expr& offset, const Expr& guard = boolean(true));
BufferRef buffer_of(const Expr& load);

struct StmtNode;

// An immutable statement. The null one does nothing.
class Stmt {
 public:
  Stmt() = default;
  template <class T>
    requires(!std::same_as<T, Stmt>)
  Stmt(T statement);

  bool empty() const { return node_ == nullptr; }
  bool same_as(const Stmt& other) const { return node_ == other.node_; }
  template <class T>
  const T* as() const;

 private:
  std::shared_ptr<const StmtNode> node_;
};

// Runs `variable` from `begin` up to but without `end`; not at all if end <= begin.
//
// By the end of lowering no loop is unrolled, and a vectorized one runs from 0 to a constant of at most
// `max_lanes`. Inside it are only Store, Count and Block without buffers.
// The lanes run each Store together, and never write the same element.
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

struct If {
  Expr condition;
  Stmt then = {}, otherwise = {};
};

// Evaluates all the values, and then writes each to the place of its target, an Op::load, under that one's guard.
struct Store {
  std::vector<Expr> targets, values;
  bool streams = false;  // Whole vectors may bypass the caches. They must be visible by the end of the Produce.
};

// The alignment at which a vector of this size can be streamed, or 0 if it cannot.
int64_t stream_alignment(int64_t vector_bytes);

// A hint to bring the cache line of an element near. The offset may lie outside the buffer. Never in a vectorized loop.
struct Prefetch {
  BufferRef buffer;
  Expr offset;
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

// Marks the code of LoopProgram::stages[stage].
struct Produce {
  int stage;
  Stmt body = {};
};

// In a checked program: one element of LoopProgram::stages[stage] is computed, in each lane where `guard` holds.
struct Count {
  int stage;
  Expr guard;
};

// A dense row-major buffer with its shape.
struct ShapedBuffer {
  BufferRef buffer;
  std::vector<Expr> shape;
};

// Calls a user's function on whole buffers.
struct CallExtern {
  int stage;
  ExternFunction function;
  std::vector<ShapedBuffer> inputs, outputs;
};

struct StmtNode : std::variant<For, If, Store, Prefetch, Evaluate, Block, Produce, Count, CallExtern> {};

template <class T>
  requires(!std::same_as<T, Stmt>)
Stmt::Stmt(T statement) : node_(std::make_shared<StmtNode>(StmtNode{std::move(statement)})) {}

template <class T>
const T* Stmt::as() const {
  return node_ ? std::get_if<T>(node_.get()) : nullptr;
}

struct Parameter {
  BufferRef buffer;
  // Each extent is a constant, which the caller must match, or a variable of its own, which takes the array's
  // extent. The body starts by checking those variables against each other.
  std::vector<Expr> shape;
  std::string shape_text;  // As it was defined: "(n, 2 * n)".
  bool is_output = false;
};

struct Constant {
  BufferRef buffer;
  Array data;
};

struct LoopProgram {
  std::vector<Parameter> parameters;
  std::vector<Constant> constants;
  std::vector<std::string> stages;  // Their names, producers first.
  // Checks of the sizes, as Evaluate. They come before anything is allocated, and make sure that no buffer
  // exceeds max_buffer_bytes.
  Stmt preconditions;
  Stmt body;
  BuildOptions options;
};

// These drop what is empty, and fold what is constant.
Stmt block(std::vector<Stmt> statements, std::vector<BufferRef> buffers = {});
Stmt if_then(const Expr& condition, const Stmt& then, const Stmt& otherwise = {});
Stmt for_loop(const Expr& variable, const Expr& begin, const Expr& end, LoopKind kind, const Stmt& body);
Stmt store(const Expr& target, const Expr& value);

using StmtFunction = std::function<Stmt(const Stmt&)>;

// The statements directly inside one, and its own expressions.
std::vector<Stmt> children_of(const Stmt& stmt);
std::vector<Expr> expressions_of(const Stmt& stmt);

// A statement with those replaced.
Stmt map_children(const Stmt& stmt, const StmtFunction& function);
Stmt map_expressions(const Stmt& stmt, const ExprFunction& function);

// Over a statement and all inside it.
void visit(const Stmt& root, const std::function<void(const Stmt&)>& function);
Stmt rewrite_bottom_up(const Stmt& root, const StmtFunction& rule);
Stmt rewrite_expressions(const Stmt& root, Rewriter rewriter);
Stmt substitute(const Stmt& root, const Expr& variable, const Expr& value);
std::vector<Expr> all_expressions(const Stmt& root);

// The buffers that it reads or writes, each once, in order of appearance.
std::vector<BufferRef> buffers_used(const Stmt& root);

// For each of a block's buffers that is used, the first and the last of its statements that use it.
struct Lifetime {
  BufferRef buffer;
  size_t first, last;
};
std::vector<Lifetime> lifetimes(const Block& block);

}  // namespace taut::detail
