#include "codegen/cpu/machine_pool.h"

#include <map>
#include <mutex>

#include "runtime/fork.h"

namespace taut::detail {

Machine borrow_machine(const std::string& cpu, Location where) {
  // Never destroyed, since a kernel may be built in the destructor of a static object.
  static auto& idle = *new std::multimap<std::string, Machine>;
  static std::mutex mutex;
  const NoFork no_fork;
  std::unique_lock lock(mutex);
  const auto kept = idle.extract(cpu);
  lock.unlock();

  const Machine machine = kept.empty() ? find_machine(cpu, where) : kept.mapped();
  const auto give_back = [cpu, machine](llvm::TargetMachine* /*borrowed*/) {
    const NoFork no_fork;
    const std::scoped_lock returning(mutex);
    idle.emplace(cpu, machine);
  };
  return {machine.get(), give_back};
}

}  // namespace taut::detail
