// A unit takes all its memory when it starts:
//
//   a = alloca; b = taut_acquire_scratch(...); c = taut_acquire_scratch(...)
//   if (!b || !c) goto release
//   ...the body, in which a failure goes to release...
//   taut_release_scratch(b); taut_release_scratch(c); return 0
//   release: taut_release_scratch(b); taut_release_scratch(c); return 1
#include "codegen/cpu/frame.h"

#include "codegen/expressions.h"
#include "runtime/exhaustive.h"

namespace taut::detail {
namespace {

bool is_on_stack(const MemorySlot& slot) {
  switch (slot.kind) {
    case MemorySlot::Kind::registers:
    case MemorySlot::Kind::stack: return true;
    case MemorySlot::Kind::scratch: return false;
  }
  unreachable();
}

}  // namespace

void emit_frame(Builder& b, const Scope& scope, bool in_table,
                llvm::function_ref<void(const std::vector<BufferAddress>& slots)> body) {
  const std::vector<MemorySlot>& slots = scope.unit.slots;
  const int64_t scratch_count = std::ranges::count(slots, MemorySlot::Kind::scratch, &MemorySlot::kind);
  Value* table = in_table && scratch_count > 0 ? b.stack_memory(8 * scratch_count, 8) : nullptr;

  ExpressionEmitter emit(b, scope);
  std::vector<BufferAddress> addresses, scratch;
  Value* any_missing = b.getFalse();
  for (const MemorySlot& slot : slots) {
    if (is_on_stack(slot)) {
      addresses.push_back({b.stack_memory(slot.bytes->payload, slot.alignment)});
      continue;
    }
    Value* name = scope.label_of(b, *slot.first_buffer, b.getPtrTy());
    llvm::CallInst* memory = b.call_c("taut_acquire_scratch", b.getPtrTy(),
                                      {b.call_state(), emit(slot.bytes), b.getInt64(slot.alignment), name});
    memory->addRetAttr(llvm::Attribute::NoAlias);
    memory->addRetAttr(llvm::Attribute::getWithAlignment(b.getContext(), llvm::Align(slot.alignment)));
    any_missing = b.either(any_missing, b.CreateIsNull(memory));
    if (table != nullptr) b.CreateStore(memory, b.word_address(table, scratch.size()));
    addresses.push_back(table != nullptr ? BufferAddress{table, scratch.size()} : BufferAddress{memory});
    scratch.push_back(addresses.back());
  }
  if (scratch.empty()) return body(addresses);

  const auto release_all = [&] {
    for (const BufferAddress& memory : scratch) {
      b.call_c("taut_release_scratch", b.getVoidTy(), {b.call_state(), memory.get(b)});
    }
  };
  llvm::BasicBlock* releasing = b.new_block("release");
  llvm::BasicBlock* outer_failure = std::exchange(b.on_failure, releasing);
  b.fail_if(any_missing);
  body(addresses);
  release_all();

  b.on_failure = outer_failure;
  const llvm::IRBuilderBase::InsertPointGuard come_back(b);
  b.SetInsertPoint(releasing);
  release_all();
  b.CreateBr(outer_failure);
}

}  // namespace taut::detail
