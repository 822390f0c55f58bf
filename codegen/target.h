// The CPU that a kernel is compiled for.
#pragma once

#include <taut/error.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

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

  bool has_mask_registers() const { return narrowest_masked_element == 1; }
};

// Serves one thread at a time.
struct Machine {
  std::shared_ptr<llvm::TargetMachine> llvm;
  Features features;
};

// The oldest CPU of an architecture, and what a function may ask for on top of it. It can thus use no instruction
// that the runtime does not check for.
struct PortableMachine : Machine {
  std::string cpu;  // To tune for.
  std::string architecture;
  bool is_native = false;  // Whether that is this host's.
  std::vector<std::string_view> extensions = {};
};

// Each of these takes the name of a CPU or a triple, and without one means the host itself.

// Refuses a CPU that this host cannot stand in for.
void require_runnable(const std::string& name, Location where);

Machine find_machine(const std::string& name, Location where);
PortableMachine find_portable_machine(const std::string& name, Location where);

}  // namespace taut::detail
