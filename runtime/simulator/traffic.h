// Counts what the accesses of one warp at a time would cost.
#pragma once

#include <taut/gpu.h>

#include <array>
#include <vector>

#include "runtime/limits.h"
#include "runtime/simulator/memory.h"

namespace taut::detail {

class WarpTraffic {
 public:
  WarpTraffic(int64_t site_count, AccessCounts& counts) : sites_(site_count), counts_(counts) {}

  void note(int64_t site, int lane, const SimulatedPlace& place, int64_t bytes, bool writes);
  // Once all the warp's threads have stopped.
  void settle();

 private:
  using Addresses = std::array<uint64_t, warp_threads>;  // One more than each, and 0 where a thread takes no part.
  struct Site {
    std::vector<Addresses> runs;
    std::array<size_t, warp_threads> runs_so_far;
    int64_t bytes;
    bool is_shared, writes;
  };

  std::vector<Site> sites_;
  std::vector<int64_t> touched_;
  AccessCounts& counts_;
};

AccessCounts& operator+=(AccessCounts& total, const AccessCounts& more);

}  // namespace taut::detail
