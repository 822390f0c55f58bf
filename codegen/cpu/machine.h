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

// LLVM's back end for one CPU. It serves one thread at a time.
using Machine = std::shared_ptr<llvm::TargetMachine>;

// For exported code: the oldest CPU of an architecture, and the extensions that a function may use on top of it. Code
// that is compiled so has no instruction that the runtime cannot check for.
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

// For 80, that of sm_80.
Machine find_gpu_machine(int architecture);

}  // namespace taut::detail
