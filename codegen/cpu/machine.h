// The CPU that a kernel is compiled for, as LLVM knows it.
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

// Serves one thread at a time.
using Machine = std::shared_ptr<llvm::TargetMachine>;

// The oldest CPU of an architecture, and what a function may ask for on top of it. It can thus use no instruction
// that the runtime does not check for.
struct PortableMachine {
  Machine oldest;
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
