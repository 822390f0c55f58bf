// Keeps the programs that were right, for tools that the tests cannot count on.
#pragma once

#include "tests/fuzz/program.h"

namespace taut::fuzz {

// If TAUT_FUZZ_PTX names a folder, the PTX of a kernel for a GPU is written there. If TAUT_FUZZ_EXPORT does, each
// kernel that cannot fail is exported there as NAME.o. NAME.txt then has a line for each argument: whether it is an
// output, DLPack's code and bits of its type, and its extents. NAME.bin has their bytes after a call.
// TAUT_FUZZ_EXPORT_CPU may name the CPU.
void keep_if_asked(const RandomProgram& program, const Kernel& kernel, BuildOptions options,
                   const test::Reference& reference);

}  // namespace taut::fuzz
