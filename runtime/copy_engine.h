// What a CopyEngine holds, and how a kernel drives it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/routine.h"

namespace taut::detail {

struct CopyEngineData {
  std::string name;
  std::function<int64_t(const Transfer&)> start;
  std::function<void(int64_t ticket)> wait;
  CopyEngineOptions options;
};

// The fewest descriptors that copy one window to another of the same extents.
std::vector<Transfer> transfers_between(const BufferWindow& source, const BufferWindow& destination, int max_levels);

// Both take a source and a destination. `wait` waits for what `start` began for the same two.
struct TransferRoutines {
  Routine start, wait;
};
TransferRoutines transfer_routines(const CopyEngine& engine);

// Calls `visit` with the offsets, in elements, at which each repetition starts in the source and in the destination.
void for_each_repetition(std::span<const Transfer::Level> levels, const std::function<void(int64_t, int64_t)>& visit);

}  // namespace taut::detail
