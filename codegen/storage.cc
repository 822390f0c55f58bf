#include "codegen/storage.h"

#include <algorithm>

#include "runtime/array.h"

namespace taut::detail {
namespace {

constexpr int64_t kib = 1024;
constexpr int64_t max_stack_buffer = 64 * kib;
// Of a function's frame. Private buffers may go on past the first budget, since they have more to lose.
constexpr int64_t stack_budget = 128 * kib;
constexpr int64_t private_stack_budget = 256 * kib;

Expr bytes_of(const Buffer& buffer) { return make(Op::mul, {buffer.elements, integer(byte_size(buffer.type))}); }
int64_t alignment_of(const Buffer& buffer) { return std::max(buffer.alignment, cache_line_bytes); }

// The most bytes that it could have, as far as the stack is concerned.
int64_t upper_bound(const Expr& bytes) { return bytes.as_int().value_or(INT64_MAX); }

}  // namespace

Allocations::Allocations(Builder& b, Scope& scope)
    : b_(b),
      scope_(scope),
      before_(b.GetInsertBlock()),
      acquiring_(b.new_block("acquire")),
      body_(b.new_block("body")),
      outer_failure_(std::exchange(b.on_failure, b.new_block("release"))) {
  b.SetInsertPoint(body_);
}

void Allocations::open(const BufferRef& buffer) {
  const size_t slot = take_slot(*buffer);
  occupied_[buffer.get()] = slot;
  scope_.buffers[buffer.get()] = {.pointer = slots_[slot].memory};
}

void Allocations::open_private(const BufferRef& buffer) {
  const int64_t bytes = upper_bound(bytes_of(*buffer));
  llvm::AllocaInst*& memory = private_[buffer.get()];  // Copies of a loop's body declare the same buffer.
  if (memory == nullptr && may_fit_in_registers(*buffer) && stack_bytes_ + bytes <= private_stack_budget) {
    memory = take_stack(bytes, alignment_of(*buffer));
  }
  if (memory == nullptr) return open(buffer);
  // Costs nothing, and tells LLVM that no value survives from the last iteration.
  b_.CreateMemSet(memory, llvm::UndefValue::get(b_.getInt8Ty()), bytes, memory->getAlign());
  scope_.buffers[buffer.get()] = {.pointer = memory, .private_elements = buffer->elements.as_int()};
}

void Allocations::vacate(const BufferRef& buffer) {
  scope_.buffers.erase(buffer.get());
  if (const auto entry = occupied_.extract(buffer.get())) vacant_.push_back(entry.mapped());
}

llvm::AllocaInst* Allocations::take_stack(int64_t bytes, int64_t alignment) {
  stack_bytes_ += static_cast<int64_t>(llvm::alignTo(bytes, alignment));
  return b_.stack_memory(bytes, alignment);
}

size_t Allocations::take_slot(const Buffer& buffer) {
  const Expr bytes = bytes_of(buffer);
  const int64_t most = upper_bound(bytes);
  const int64_t alignment = alignment_of(buffer);
  const auto take_vacant = [&](const auto& suits) -> std::optional<size_t> {
    const auto found = std::ranges::find_if(vacant_, [&](size_t slot) { return suits(slots_[slot]); });
    if (found == vacant_.end()) return {};
    const size_t slot = *found;
    vacant_.erase(found);
    return slot;
  };

  const auto is_large_enough = [&](const Slot& slot) {
    return slot.alignment >= alignment && (slot.bytes.same_as(bytes) || slot.bytes.as_int().value_or(-1) >= most);
  };
  if (const auto slot = take_vacant(is_large_enough)) return *slot;

  if (most <= max_stack_buffer && stack_bytes_ + most <= stack_budget) {
    slots_.push_back({.memory = take_stack(most, alignment), .bytes = bytes, .alignment = alignment});
    return slots_.size() - 1;
  }

  if (const auto index = take_vacant([](const Slot& slot) { return llvm::isa<llvm::CallInst>(slot.memory); })) {
    Slot& slot = slots_[*index];
    slot.bytes = make(Op::max, {slot.bytes, bytes});
    slot.alignment = std::max(slot.alignment, alignment);
    return *index;
  }

  const llvm::IRBuilderBase::InsertPointGuard come_back(b_);
  b_.SetInsertPoint(acquiring_);
  Value* unknown = b_.getInt64(0);  // The size and the alignment may still grow. `close` fills them in.
  llvm::CallInst* memory =
      b_.call_c("taut_acquire_scratch", b_.getPtrTy(), {b_.call_state(), unknown, unknown, b_.text(buffer.name)});
  memory->addRetAttr(llvm::Attribute::NoAlias);
  slots_.push_back({.memory = memory, .bytes = bytes, .alignment = alignment});
  return slots_.size() - 1;
}

void Allocations::close() {
  std::erase_if(slots_, [](const Slot& slot) { return llvm::isa<llvm::AllocaInst>(slot.memory); });
  const auto release_all = [&] {
    for (const Slot& slot : slots_) b_.call_c("taut_release_scratch", b_.getVoidTy(), {b_.call_state(), slot.memory});
  };
  release_all();

  const llvm::IRBuilderBase::InsertPointGuard come_back(b_);
  llvm::BasicBlock* releasing = std::exchange(b_.on_failure, outer_failure_);
  b_.SetInsertPoint(releasing);
  release_all();
  b_.CreateBr(outer_failure_);

  b_.SetInsertPoint(before_);
  ExpressionEmitter emit(b_, scope_);
  for (const Slot& slot : slots_) {
    slot.memory->setOperand(1, emit(slot.bytes));
    slot.memory->setOperand(2, b_.getInt64(slot.alignment));
  }
  b_.CreateBr(acquiring_);

  b_.SetInsertPoint(acquiring_);
  Value* any_missing = b_.getFalse();
  for (const Slot& slot : slots_) any_missing = b_.either(any_missing, b_.CreateIsNull(slot.memory));
  b_.CreateCondBr(any_missing, releasing, body_);
}

}  // namespace taut::detail
