// A stream of a GPU, and the memory and the copies that are ordered by it.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "runtime/gpu/driver.h"
#include "runtime/layout.h"

namespace taut::detail {

struct StreamData {
  // Of a stream that is another's.
  StreamData(int gpu, void* handle, Location where = {}) : gpu(cuda::find_gpu(gpu, where)), handle(handle) {}

  // These must be called in the GPU's context. `name` says what the memory is for.
  void* allocate(int64_t bytes, const std::string& name, Location where) const;
  void clear(void* memory, int64_t bytes, Location where) const;
  void copy_in(void* to, const void* from, int64_t bytes, Location where) const;
  void copy_out(void* to, const void* from, int64_t bytes, Location where) const;  // It waits.
  void wait(Location where) const;

  const cuda::Gpu& gpu;
  void* handle;
};
using StreamRef = std::shared_ptr<const StreamData>;

// The GPU that holds these arrays, and that `wanted` names if it is given. Some may be null. Without either, the first.
int gpu_of(std::span<const View* const> arrays, std::optional<int> wanted, Location where);

}  // namespace taut::detail
