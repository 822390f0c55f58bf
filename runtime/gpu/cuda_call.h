// One call of a kernel on a CUDA GPU.
#pragma once

#include "runtime/device_call.h"
#include "runtime/gpu/queue.h"

namespace taut::detail {

class CudaCall final : public DeviceCall {
 public:
  CudaCall(KernelState& kernel, StreamRef stream, Location where)
      : DeviceCall(where), kernel_(kernel), stream_(std::move(stream)), in_context_(stream_->gpu, where) {}
  ~CudaCall() override;

  // Gives each argument that is in the CPU's memory a copy on the GPU, which lasts as long as this call.
  void send_scalars(std::span<const View* const> arrays, TautArray* passed);

  void release(void* memory) noexcept override;

 private:
  void* acquire(int64_t bytes, const char* name) override { return stream_->allocate(bytes, name, where_); }
  void* constant(const void* data, int64_t bytes) override {
    return kernel_.on_gpus.constant(*stream_, data, bytes, where_);
  }
  void clear(void* memory, int64_t bytes) override { stream_->clear(memory, bytes, where_); }
  void launch(const TautLaunch& kernel, int64_t blocks, void* record, const int64_t* words) override;
  void read(void* to, const void* from, int64_t bytes) override { stream_->copy_out(to, from, bytes, where_); }
  void finish_stage(StageCounters& /*counters*/) override { stream_->wait(where_); }

  KernelState& kernel_;
  StreamRef stream_;
  cuda::InContext in_context_;
  std::vector<void*> scalars_;
};

}  // namespace taut::detail
