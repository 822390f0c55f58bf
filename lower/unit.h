// A unit is a function of the lowered program: the piece that is compiled, and that equal stages share.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "lower/ir.h"
#include "runtime/refuse.h"

namespace taut::detail {

// Memory that a unit takes on entry, for one buffer after another.
struct MemorySlot {
  enum class Kind : uint8_t {
    registers,  // On the stack and for one buffer alone, so that LLVM can turn it into registers.
    stack,
    scratch,  // From the kernel's pool.
  };

  Kind kind;
  Expr bytes;
  int64_t alignment;
  BufferRef first_buffer;  // The one to name if there is no memory.
};

// What a unit needs only in order to report a failure: what a check throws, or the name of a buffer. Labels quote the
// user's names and lines, which differ between equal stages. So a unit only numbers them, and each call brings its own.
using Label = std::variant<Failure, std::string>;

// Of all that decides a unit's code, and of no name.
using UnitHash = std::array<uint64_t, 2>;

// What makes a unit a kernel for a GPU. All the threads of each block run its body.
struct LaunchShape {
  Expr block;  // A variable, for the number of the block.
  int64_t threads, shared_bytes;
};

struct Unit {
  std::string name;  // Of the first stage that needed it, for people to read.

  // Its parameters. The body of a parallel loop is a task, which also takes a part of the loop's range.
  std::vector<const Node*> variables = {};
  std::vector<BufferRef> buffers = {};
  Expr begin = {}, end = {};
  std::optional<LaunchShape> launch = {};

  Stmt body = {};
  std::vector<MemorySlot> slots = {};
  int64_t stack_bytes = 0;  // Of its slots, and of those of the units that it calls.

  // The number of the label of each Check, and of the first buffer of each slot of scratch.
  std::unordered_map<const Symbol*, size_t> label_numbers = {};
  UnitHash hash = {};
  int64_t size = 0;  // Its statements and the nodes of their expressions.

  bool is_task() const { return begin.defined(); }
};

// Gives each buffer that the unit's body declares a slot, and an Allocate before its first use.
enum class BestMemory : uint8_t { registers, stack, scratch };
void plan_memory(Unit& unit, BestMemory best);

// Sets the hash, the size and the label numbers of a finished unit, and appends its own labels to `labels`.
void hash_unit(Unit& unit, std::vector<Label>& labels);

// A statement that the passes have yet to see. Two with one hash differ only in these, which correspond in order.
struct StatementForm {
  UnitHash hash = {};
  std::vector<std::shared_ptr<const Symbol>> symbols = {};  // Its buffers and checks.
  std::vector<int> stages = {};
};
StatementForm form_of(const Stmt& stmt);

}  // namespace taut::detail
