// A non-temporal store faults unless it is aligned, and an array may start anywhere. So the choice is made at run time:
//
//   if (p % 64 == 0) { stream p[0..16]; stream p[16..32] } else { store p[0..16]; store p[16..32] }
#include "codegen/streams.h"

#include <llvm/ADT/SmallSet.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/TargetParser/Triple.h>

#include "lower/buffer.h"

namespace taut::detail {
namespace {

int64_t alignment_to_stream(const VectorWrite& write) {
  return stream_alignment(static_cast<int64_t>(write.vector->getType()->getPrimitiveSizeInBits() / 8));
}

bool returns_or_calls_runtime(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr) return llvm::isa<llvm::ReturnInst>(instruction);
  return call->getCalledOperand()->getName().starts_with("taut_");
}

// An i64 that is 0 if all the writes may be streamed.
Value* misalignment_of(Builder& b, const std::vector<VectorWrite>& writes) {
  Value* misalignment = b.getInt64(0);
  llvm::SmallSet<std::tuple<const Value*, int64_t, int64_t>, 4> tested;
  for (const VectorWrite& write : writes) {
    const int64_t alignment = alignment_to_stream(write);
    if (alignment == 0) return b.getInt64(1);  // No instruction streams a vector of that size.
    // Addresses that differ by a multiple of the alignment share a test.
    llvm::APInt offset(64, 0);
    Value* start = write.address->stripAndAccumulateConstantOffsets(b.function()->getDataLayout(), offset, true);
    const int64_t phase = offset.getSExtValue() & (alignment - 1);
    if (!tested.insert({start, phase, alignment}).second) continue;
    Value* address = b.CreateAdd(b.CreatePtrToInt(start, b.getInt64Ty()), b.getInt64(phase));
    misalignment = b.CreateOr(b.CreateAnd(address, alignment - 1), misalignment);
  }
  return misalignment;
}

}  // namespace

void emit_write(Builder& b, const VectorWrite& write) {
  b.CreateAlignedStore(write.vector, write.address, llvm::Align(write.vector->getType()->getScalarSizeInBits() / 8));
}

void emit_streams(Builder& b, const std::vector<VectorWrite>& writes) {
  const auto stream_all = [&] {
    llvm::MDNode* one = llvm::MDNode::get(b.getContext(), llvm::ConstantAsMetadata::get(b.getInt32(1)));
    for (const VectorWrite& write : writes) {
      b.CreateAlignedStore(write.vector, write.address, llvm::Align(alignment_to_stream(write)))
          ->setMetadata(llvm::LLVMContext::MD_nontemporal, one);
    }
  };
  b.when(b.CreateIsNull(misalignment_of(b, writes)), stream_all, [&] {
    for (const VectorWrite& write : writes) emit_write(b, write);
  });
}

void fence_streams(Builder& b) {
  const auto streams = [](const llvm::Instruction& i) { return i.hasMetadata(llvm::LLVMContext::MD_nontemporal); };
  // On x86 alone, such stores are not ordered with the others.
  const bool needs_fence = llvm::Triple(b.function()->getParent()->getTargetTriple()).isX86();
  if (!needs_fence || llvm::none_of(llvm::instructions(b.function()), streams)) return;
  for (llvm::Instruction& instruction : llvm::instructions(b.function())) {
    if (!returns_or_calls_runtime(instruction)) continue;
    b.SetInsertPoint(&instruction);
    b.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, llvm::ArrayRef<llvm::Type*>(), {});
  }
}

}  // namespace taut::detail
