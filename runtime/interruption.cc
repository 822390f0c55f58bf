#include "runtime/interruption.h"

#include <utility>

namespace taut::detail {
namespace {

thread_local const std::atomic<bool>* interruption_flag = nullptr;

}  // namespace

Interruptible::Interruptible(const std::atomic<bool>* flag) : outer_(std::exchange(interruption_flag, flag)) {}
Interruptible::~Interruptible() { interruption_flag = outer_; }
const std::atomic<bool>* Interruptible::flag() { return interruption_flag; }

void stop_if_interrupted() {
  if (interruption_flag != nullptr && interruption_flag->load(std::memory_order_relaxed)) throw Interrupted();
}

}  // namespace taut::detail
