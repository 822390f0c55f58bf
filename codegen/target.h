// The CPU that a kernel is compiled for.
#pragma once

#include <taut/error.h>

#include <memory>
#include <string>

namespace llvm {
class TargetMachine;
}

namespace taut::detail {

// What the choice of IR depends on.
struct Features {
  int vector_bytes = 16;
  int vector_registers = 32;
  bool fma = false;
  bool streams_need_fence = false;    // Non-temporal stores are not ordered with the others.
  bool gather = false;                // Of elements of 4 and 8 bytes, and faster than a load per lane.
  int narrowest_masked_element = 16;  // In bytes. Masked loads and stores of narrower ones must be emulated.
};

// Serves one thread at a time.
struct Machine {
  std::shared_ptr<llvm::TargetMachine> llvm;
  Features features;
};

// Refuses a CPU that this host cannot stand in for.
void require_runnable(const std::string& cpu, Location where);

// The CPU of this name, or without one the host itself.
Machine find_machine(const std::string& cpu, Location where);

}  // namespace taut::detail
