// A pass over LLVM IR that keeps the time to compile in proportion to the code.
#pragma once

namespace llvm {
class Function;
}

namespace taut::detail {

// LLVM selects and schedules instructions one basic block at a time, in time that grows with the square of its length.
// This cuts a very long block into pieces, each of which is optimized as usual.
void cut_long_blocks(llvm::Function& function);

}  // namespace taut::detail
