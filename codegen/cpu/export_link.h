// The place of one kernel in an exported chain.
#pragma once

#include <cstdint>
#include <vector>

namespace taut::detail {

// As a TautLink of runtime/exported.h. The last kernel takes all the caller's arguments.
struct ExportLink {
  std::vector<int64_t> slots = {};
  bool gives_size = false;
};

}  // namespace taut::detail
