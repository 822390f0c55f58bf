#include "codegen/cpu/odd_vectors.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>

#include <bit>
#include <map>

#include "codegen/builder.h"

namespace taut::detail {

void pad_odd_vectors(llvm::Function& function) {
  std::vector<llvm::Instruction*> odd;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const bool travels =
        llvm::isa<llvm::PHINode>(instruction) || instruction.isUsedOutsideOfBlock(instruction.getParent());
    if (travels && !std::has_single_bit(lanes_of(&instruction))) odd.push_back(&instruction);
  }

  llvm::IRBuilder<> b(function.getContext());
  const auto resized = [&](Value* vector, unsigned lanes) {
    const unsigned kept = std::min(lanes, lanes_of(vector));
    return b.CreateShuffleVector(vector, llvm::createSequentialMask(0, kept, lanes - kept));
  };
  std::vector<std::pair<llvm::PHINode*, llvm::PHINode*>> phis;
  for (llvm::Instruction* vector : odd) {
    const unsigned lanes = lanes_of(vector);
    auto* phi = llvm::dyn_cast<llvm::PHINode>(vector);
    b.SetInsertPoint(vector->getNextNode());
    Value* padded = nullptr;
    if (phi != nullptr) {
      auto* type = llvm::FixedVectorType::get(phi->getType()->getScalarType(), std::bit_ceil(lanes));
      padded = phis.emplace_back(phi, b.CreatePHI(type, phi->getNumIncomingValues())).second;
    } else {
      padded = resized(vector, std::bit_ceil(lanes));
    }
    // Each block that wants the vector cuts it out again.
    std::map<llvm::BasicBlock*, Value*> copies;
    for (llvm::Use& use : llvm::make_early_inc_range(vector->uses())) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      const auto* merge = llvm::dyn_cast<llvm::PHINode>(user);
      llvm::BasicBlock* block = merge != nullptr ? merge->getIncomingBlock(use) : user->getParent();
      if (phi == nullptr && block == vector->getParent()) continue;
      b.SetInsertPoint(block->getFirstInsertionPt());
      Value*& copy = copies[block];
      if (copy == nullptr) copy = resized(padded, lanes);
      use.set(copy);
    }
  }

  for (const auto& [phi, padded] : phis) {
    for (const auto& [block, value] : llvm::zip(phi->blocks(), phi->incoming_values())) {
      b.SetInsertPoint(block->getTerminator());
      const int seen = padded->getBasicBlockIndex(block);
      padded->addIncoming(seen >= 0 ? padded->getIncomingValue(seen) : resized(value, lanes_of(padded)), block);
    }
    phi->eraseFromParent();
  }
}

}  // namespace taut::detail
