// A pass over LLVM IR, for vectors whose number of lanes is not a power of two.
#pragma once

namespace llvm {
class Function;
}

namespace taut::detail {

// From one basic block to another, LLVM passes a vector of several registers as scalars, unless its lanes are a power
// of two. That would take a tile of accumulators apart in each iteration. This pads such vectors on their way.
void pad_odd_vectors(llvm::Function& function);

}  // namespace taut::detail
