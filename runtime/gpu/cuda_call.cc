#include "runtime/gpu/cuda_call.h"

#include <cstring>

namespace taut::detail {

CudaCall::~CudaCall() {
  for (void* scalar : scalars_) release(scalar);
}

// The driver copies from ordinary memory before it returns, but from pinned memory only later. So each value goes by
// way of the stack.
void CudaCall::send_scalars(std::span<const View* const> arrays, TautArray* passed) {
  for (size_t k = 0; k < arrays.size(); ++k) {
    if (arrays[k]->is_on_gpu() || arrays[k]->bytes == 0) continue;
    uint64_t value = 0;
    std::memcpy(&value, arrays[k]->data, arrays[k]->bytes);
    passed[k].data = scalars_.emplace_back(acquire(sizeof value, "a scalar"));
    stream_->copy_in(passed[k].data, &value, sizeof value, where_);
  }
}

void CudaCall::release(void* memory) noexcept {
  if (memory != nullptr) stream_->gpu.driver.free(memory, stream_->handle);
}

void CudaCall::launch(const TautLaunch& kernel, int64_t blocks, void* record, const int64_t* words) {
  std::vector<void*> parameters{static_cast<void*>(&record)};
  for (int64_t k = 1; k < 2 + kernel.variable_count + kernel.buffer_count; ++k) {
    parameters.push_back(const_cast<int64_t*>(words + k));
  }
  const cuda::Driver& driver = stream_->gpu.driver;
  const cuda::Result result =
      driver.launch(kernel_.on_gpus.function(*stream_, kernel, where_), blocks, 1, 1, kernel.threads, 1, 1,
                    kernel.shared_bytes, stream_->handle, parameters.data(), nullptr);
  if (result != cuda::success) require(driver, result, std::string("launch ") + kernel.stage, where_);
}

}  // namespace taut::detail
