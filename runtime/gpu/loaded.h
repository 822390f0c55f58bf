// What a kernel keeps on each GPU that it has run on: its code and its constants.
#pragma once

#include <taut/error.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "runtime/abi.h"

namespace taut::detail {

struct StreamData;
namespace cuda {
struct Gpu;
}

// Many threads may use it at once, each in the context of its stream's GPU.
class LoadedOnGpus {
 public:
  LoadedOnGpus() = default;
  LoadedOnGpus(const LoadedOnGpus&) = delete;
  LoadedOnGpus& operator=(const LoadedOnGpus&) = delete;
  ~LoadedOnGpus();

  void* function(const StreamData& stream, const TautLaunch& kernel, Location where);
  void* constant(const StreamData& stream, const void* data, int64_t bytes, Location where);

 private:
  struct Code {
    void *module = nullptr, *function = nullptr;
  };
  struct OnOneGpu {
    std::map<const void*, Code> code;  // By the address of the PTX.
    std::map<std::pair<const void*, int64_t>, void*> constants;
  };

  std::mutex mutex_;
  std::map<const cuda::Gpu*, OnOneGpu> gpus_;
};

}  // namespace taut::detail
