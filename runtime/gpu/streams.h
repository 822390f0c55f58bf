#pragma once

#include "runtime/gpu/queue.h"

namespace taut::detail {

// For work on these arrays: that of this thread's OnStream, or else the default one of their GPU.
StreamRef stream_for(std::span<const View* const> arrays, Location where);

}  // namespace taut::detail
