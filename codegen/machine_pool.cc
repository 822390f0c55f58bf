#include "codegen/machine_pool.h"

#include <map>
#include <mutex>

namespace taut::detail {

Machine borrow_machine(const std::string& cpu, Location where) {
  // Never destroyed, since a kernel may be built in the destructor of a static object.
  static auto& idle = *new std::multimap<std::string, Machine>;
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto kept = idle.extract(cpu);
  lock.unlock();

  const Machine machine = kept.empty() ? find_machine(cpu, where) : kept.mapped();
  const auto give_back = [cpu, machine](llvm::TargetMachine* /*borrowed*/) {
    const std::scoped_lock returning(mutex);
    idle.emplace(cpu, machine);
  };
  return {.llvm = {machine.llvm.get(), give_back}, .features = machine.features};
}

}  // namespace taut::detail
