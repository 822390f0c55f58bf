#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "codegen/expressions.h"

namespace taut::detail {

// The memory of the buffers that one function declares, all taken on entry: from the stack if it is small and of a
// constant size, and otherwise from the scratch pool. Buffers that are not live at the same time share it.
class Allocations {
 public:
  // Covers the code that is built from now until `close`, whichever way that code leaves.
  Allocations(Builder& b, Scope& scope);
  void close();

  // Brings a buffer into scope.
  void open(const BufferRef& buffer);
  // Likewise, but a very small one gets memory that it does not share, so that LLVM can move it to registers.
  void open_private(const BufferRef& buffer);
  // Ends its life.
  void vacate(const BufferRef& buffer);

 private:
  struct Slot {
    llvm::Instruction* memory;  // An alloca, or the call that acquires scratch.
    Expr bytes;
    int64_t alignment;
  };

  size_t take_slot(const Buffer& buffer);
  llvm::AllocaInst* take_stack(int64_t bytes, int64_t alignment);

  Builder& b_;
  Scope& scope_;
  llvm::BasicBlock *before_, *acquiring_, *body_, *outer_failure_;
  int64_t stack_bytes_ = 0;
  std::vector<Slot> slots_;
  std::vector<size_t> vacant_;
  std::unordered_map<const Buffer*, size_t> occupied_;
  std::unordered_map<const Buffer*, llvm::AllocaInst*> private_;
};

}  // namespace taut::detail
