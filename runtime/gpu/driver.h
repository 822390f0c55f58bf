// The part of CUDA's driver interface that Taut uses. It is declared here and loaded at first use, so that neither
// building Taut nor running it on a CPU needs anything of CUDA. scripts/gpu-assemble compares it with <cuda.h>.
#pragma once

#include <taut/error.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace taut::detail::cuda {

// In <cuda.h> each handle has a type of its own, and an address on the device is a 64-bit integer.
using Result = int;
using Handle = void*;

inline constexpr Result success = 0, out_of_memory = 2, stub_library = 34, no_device = 100;
inline constexpr int major_capability = 75, minor_capability = 76, most_shared_memory = 97;  // Attributes of a device.
inline constexpr int dynamic_shared_memory = 8;                                              // Of a function.
inline constexpr int release_threshold = 4;                                                  // Of a pool.
inline constexpr int error_log = 5, error_log_size = 6;                                      // Options of the compiler.
inline constexpr unsigned non_blocking = 1, without_timing = 2;  // Flags of a stream and of an event.

struct PoolProperties {
  int allocation = 1;  // Pinned.
  int handle_types = 0;
  int location = 1;  // A device.
  int device = 0;
  std::byte unused[72] = {};  // NOLINT(modernize-avoid-c-arrays): the layout is the driver's.
};

// Its name here, its symbol, and its parameters.
#define TAUT_CUDA_FUNCTIONS(F)                                                                                    \
  F(driver_version, cuDriverGetVersion, int*)                                                                     \
  F(error_text, cuGetErrorString, Result, const char**)                                                           \
  F(initialize, cuInit, unsigned)                                                                                 \
  F(device_count, cuDeviceGetCount, int*)                                                                         \
  F(find_device, cuDeviceGet, int*, int)                                                                          \
  F(device_attribute, cuDeviceGetAttribute, int*, int, int)                                                       \
  F(retain_context, cuDevicePrimaryCtxRetain, Handle*, int)                                                       \
  F(push_context, cuCtxPushCurrent_v2, Handle)                                                                    \
  F(pop_context, cuCtxPopCurrent_v2, Handle*)                                                                     \
  F(wait_for_context, cuCtxSynchronize)                                                                           \
  F(create_pool, cuMemPoolCreate, Handle*, const PoolProperties*)                                                 \
  F(set_pool_attribute, cuMemPoolSetAttribute, Handle, int, void*)                                                \
  F(allocate, cuMemAllocFromPoolAsync, void**, size_t, Handle, Handle)                                            \
  F(free, cuMemFreeAsync, void*, Handle)                                                                          \
  F(fill, cuMemsetD8Async, void*, unsigned char, size_t, Handle)                                                  \
  F(copy_in, cuMemcpyHtoDAsync_v2, void*, const void*, size_t, Handle)                                            \
  F(copy_out, cuMemcpyDtoHAsync_v2, void*, const void*, size_t, Handle)                                           \
  F(copy_within, cuMemcpyDtoDAsync_v2, void*, const void*, size_t, Handle)                                        \
  F(load_module, cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**)                                \
  F(unload_module, cuModuleUnload, Handle)                                                                        \
  F(find_function, cuModuleGetFunction, Handle*, Handle, const char*)                                             \
  F(set_function_attribute, cuFuncSetAttribute, Handle, int, int)                                                 \
  F(launch, cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, \
    void**, void**)                                                                                               \
  F(create_stream, cuStreamCreate, Handle*, unsigned)                                                             \
  F(destroy_stream, cuStreamDestroy_v2, Handle)                                                                   \
  F(wait_for_stream, cuStreamSynchronize, Handle)                                                                 \
  F(await_event, cuStreamWaitEvent, Handle, Handle, unsigned)                                                     \
  F(create_event, cuEventCreate, Handle*, unsigned)                                                               \
  F(record_event, cuEventRecord, Handle, Handle)                                                                  \
  F(destroy_event, cuEventDestroy_v2, Handle)

template <class... Parameters>
using Function = Result (*)(Parameters...);

struct Driver {
#define TAUT_CUDA_FIELD(name, symbol, ...) Function<__VA_ARGS__> name = nullptr;
  TAUT_CUDA_FUNCTIONS(TAUT_CUDA_FIELD)
#undef TAUT_CUDA_FIELD
};

// One GPU, in the context that PyTorch and all other users of CUDA's runtime share. It lasts as long as the process.
struct Gpu {
  const Driver& driver;
  int number;
  int architecture;  // 80 for sm_80.
  int64_t shared_bytes;
  Handle context, pool;
};

// Refuses with the cause if there is no driver, one that is too old, or no such GPU.
const Gpu& find_gpu(int number, Location where);

// Refuses a result other than success. `action` is as in "cannot copy to the GPU".
void require(const Driver& driver, Result result, const std::string& action, Location where);

// While one lives, this thread's calls go to that GPU.
class InContext {
 public:
  InContext(const Gpu& gpu, Location where) : driver_(gpu.driver) {
    require(driver_, driver_.push_context(gpu.context), "use the GPU", where);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    Handle popped = nullptr;
    driver_.pop_context(&popped);
  }

 private:
  const Driver& driver_;
};

// For destructors. If the context is lost, as when the process ends, then so is all that was in it.
void give_back(const Gpu& gpu, const auto& action) noexcept {
  if (gpu.driver.push_context(gpu.context) != success) return;
  action(gpu.driver);
  Handle popped = nullptr;
  gpu.driver.pop_context(&popped);
}

}  // namespace taut::detail::cuda
