// Cuts a basic block with a branch that is never taken:
//
//   a; b; c; d      becomes      a; b; if (call == null) return;  c; d
//
// The TautCall is never null, but LLVM does not know that. With a plain jump it would join the pieces again.
#include "codegen/cpu/long_blocks.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>

namespace taut::detail {
namespace {

constexpr size_t longest_block = 2'000;  // Well above that of any register tile.
constexpr size_t piece_length = 500;

// The instructions that are to start a new block.
std::vector<llvm::Instruction*> places_to_cut(llvm::Function& function) {
  std::vector<llvm::Instruction*> cuts;
  for (llvm::BasicBlock& block : function) {
    if (block.size() <= longest_block) continue;
    size_t length = 0;
    for (llvm::Instruction& instruction : block) {
      const bool must_stay_in_first_piece = llvm::isa<llvm::PHINode, llvm::AllocaInst>(instruction);
      length = must_stay_in_first_piece ? 0 : length + 1;
      if (length > 0 && length % piece_length == 0) cuts.push_back(&instruction);
    }
  }
  return cuts;
}

}  // namespace

void cut_long_blocks(llvm::Function& function) {
  const std::vector<llvm::Instruction*> cuts = places_to_cut(function);
  if (cuts.empty()) return;

  llvm::BasicBlock* never = llvm::BasicBlock::Create(function.getContext(), "never", &function);
  llvm::IRBuilder<> b(never);
  b.CreateRet(b.getInt32(1));
  for (llvm::Instruction* cut : llvm::reverse(cuts)) {  // From the end, so that each instruction moves once.
    llvm::BasicBlock* head = cut->getParent();
    llvm::BasicBlock* tail = head->splitBasicBlock(cut, "piece");
    head->getTerminator()->eraseFromParent();
    b.SetInsertPoint(head);
    b.CreateCondBr(b.CreateIsNull(function.getArg(0)), never, tail,
                   llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights());
  }
}

}  // namespace taut::detail
