#include "codegen/cpu/machine_pool.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>
#include <utility>

#include "runtime/fork.h"

namespace taut::detail {
namespace {

class MachinePool {
 public:
  // A machine stays in the pool while it is lent, so that giving it back needs no memory.
  Machine lend(const std::string& cpu, Location where) {
    Entry* entry = take_idle(cpu);
    if (entry == nullptr) entry = add(cpu, find_machine(cpu, where));
    return {entry->machine.get(), [this, entry](llvm::TargetMachine* /*lent*/) { give_back(*entry); }};
  }

 private:
  struct Entry {
    Machine machine;
    bool is_lent = true;
  };

  Entry* take_idle(const std::string& cpu) {
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    for (auto [kept, end] = entries_.equal_range(cpu); kept != end; ++kept) {
      if (!std::exchange(kept->second.is_lent, true)) return &kept->second;
    }
    return nullptr;
  }

  Entry* add(const std::string& cpu, Machine machine) {
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    return &entries_.emplace(cpu, Entry{std::move(machine)})->second;
  }

  void give_back(Entry& entry) {
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    entry.is_lent = false;
  }

  std::mutex mutex_;
  std::multimap<std::string, Entry> entries_;
};

}  // namespace

Machine borrow_machine(const std::string& cpu, Location where) {
  static auto& pool = *new MachinePool;  // Never destroyed: a kernel may be built in the destructor of a static object.
  return pool.lend(cpu, where);
}

std::string name_of_host() { return borrow_machine("", {})->getTargetCPU().str(); }

std::string identity_of_host() {
  const Machine host = borrow_machine("", {});
  return (host->getTargetCPU() + host->getTargetFeatureString() + LLVM_VERSION_STRING).str();
}

}  // namespace taut::detail
