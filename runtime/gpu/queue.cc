#include "runtime/gpu/queue.h"

#include <algorithm>

#include "runtime/refuse.h"

namespace taut::detail {

void* StreamData::allocate(int64_t bytes, const std::string& name, Location where) const {
  void* memory = nullptr;
  const cuda::Result result = gpu.driver.allocate(&memory, std::max<int64_t>(bytes, 1), gpu.pool, handle);
  if (result == cuda::out_of_memory) {
    refuse(where, {.cause = "the GPU is out of memory for the " + std::to_string(bytes) + " bytes of " + name,
                   .hint = "let go of other arrays on it, or work in smaller parts"});
  }
  require(gpu.driver, result, "take memory on the GPU", where);
  return memory;
}

void StreamData::clear(void* memory, int64_t bytes, Location where) const {
  if (bytes > 0) require(gpu.driver, gpu.driver.fill(memory, 0, bytes, handle), "clear memory on the GPU", where);
}

void StreamData::copy_in(void* to, const void* from, int64_t bytes, Location where) const {
  if (bytes > 0) require(gpu.driver, gpu.driver.copy_in(to, from, bytes, handle), "copy to the GPU", where);
}

void StreamData::copy_out(void* to, const void* from, int64_t bytes, Location where) const {
  if (bytes > 0) require(gpu.driver, gpu.driver.copy_out(to, from, bytes, handle), "copy from the GPU", where);
  wait(where);
}

void StreamData::wait(Location where) const {
  require(gpu.driver, gpu.driver.wait_for_stream(handle), "finish the work on the GPU", where);
}

int gpu_of(std::span<const View* const> arrays, std::optional<int> wanted, Location where) {
  for (const View* array : arrays) {
    if (array == nullptr || !array->is_on_gpu() || array->bytes == 0) continue;
    if (wanted.value_or(array->gpu) != array->gpu) {
      refuse(where, {.cause = "an array is on the GPU " + std::to_string(array->gpu) +
                              ", but the stream or another array is on the GPU " + std::to_string(*wanted),
                     .hint = "keep the arrays of a call and its stream on one GPU"});
    }
    wanted = array->gpu;
  }
  return wanted.value_or(0);
}

}  // namespace taut::detail
