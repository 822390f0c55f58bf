//   loop:                                       loop:
//     sum = phi <48 x float>       becomes        padded = phi <64 x float>
//     next = sum + x                              next = first 48 of padded + x
//                                                 ...and the phi takes next, with 16 undefined lanes after it
//
// Within a block LLVM splits the vector into registers, and the shuffles that pad and cut it cost nothing.
#include "codegen/cpu/odd_vectors.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>

#include <bit>
#include <map>

#include "codegen/builder.h"

namespace taut::detail {
namespace {

bool crosses_blocks(const llvm::Instruction& instruction) {
  return llvm::isa<llvm::PHINode>(instruction) || instruction.isUsedOutsideOfBlock(instruction.getParent());
}

// Keeps the first lanes, and leaves new ones undefined.
Value* resized(llvm::IRBuilder<>& b, Value* vector, unsigned lanes) {
  const unsigned kept = std::min(lanes, lanes_of(vector));
  return b.CreateShuffleVector(vector, llvm::createSequentialMask(0, kept, lanes - kept));
}

// A phi uses each of its values at the end of the block that it comes from.
llvm::BasicBlock* block_of_use(const llvm::Use& use) {
  auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
  return phi != nullptr ? phi->getIncomingBlock(use) : user->getParent();
}

// Has each other block that uses the vector cut it out of the padded one. A phi will be erased, so its own block does
// that too.
void use_padded(llvm::IRBuilder<>& b, llvm::Instruction* vector, Value* padded) {
  std::map<llvm::BasicBlock*, Value*> copies;
  for (llvm::Use& use : llvm::make_early_inc_range(vector->uses())) {
    llvm::BasicBlock* block = block_of_use(use);
    if (block == vector->getParent() && !llvm::isa<llvm::PHINode>(vector)) continue;
    b.SetInsertPoint(block->getFirstInsertionPt());
    Value*& copy = copies[block];
    if (copy == nullptr) copy = resized(b, padded, lanes_of(vector));
    use.set(copy);
  }
}

// Gives the padded phi the values of the old one. A block that is listed twice must give the same value both times.
void move_incoming_values(llvm::IRBuilder<>& b, llvm::PHINode* old, llvm::PHINode* padded) {
  for (const auto& [block, value] : llvm::zip(old->blocks(), old->incoming_values())) {
    b.SetInsertPoint(block->getTerminator());
    const int seen = padded->getBasicBlockIndex(block);
    padded->addIncoming(seen >= 0 ? padded->getIncomingValue(seen) : resized(b, value, lanes_of(padded)), block);
  }
  old->eraseFromParent();
}

}  // namespace

void pad_odd_vectors(llvm::Function& function) {
  std::vector<llvm::Instruction*> odd;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (crosses_blocks(instruction) && !std::has_single_bit(lanes_of(&instruction))) odd.push_back(&instruction);
  }

  llvm::IRBuilder<> b(function.getContext());
  std::vector<std::pair<llvm::PHINode*, llvm::PHINode*>> phis;
  for (llvm::Instruction* vector : odd) {
    const unsigned padded_lanes = std::bit_ceil(lanes_of(vector));
    b.SetInsertPoint(vector->getNextNode());
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(vector)) {
      auto* type = llvm::FixedVectorType::get(phi->getType()->getScalarType(), padded_lanes);
      llvm::PHINode* padded = b.CreatePHI(type, phi->getNumIncomingValues());
      phis.emplace_back(phi, padded);
      use_padded(b, vector, padded);
    } else {
      use_padded(b, vector, resized(b, vector, padded_lanes));
    }
  }
  // Phis may feed one another, so this waits until all their uses are changed.
  for (const auto& [old, padded] : phis) move_incoming_values(b, old, padded);
}

}  // namespace taut::detail
