#include "runtime/gpu/driver.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "runtime/fork.h"
#include "runtime/refuse.h"

namespace taut::detail::cuda {
namespace {

constexpr int least_version = 12'000;  // It takes PTX 8.0.
constexpr int least_architecture = 80;
constexpr const char* without_gpu = "or run on the device cpu or simulated";

[[noreturn]] void refuse_driver(const std::string& cause, Location where) {
  refuse(where, {.cause = cause, .hint = std::string("install NVIDIA's driver, from release 525 on, ") + without_gpu});
}

Driver load_driver(Location where) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) refuse_driver(std::string("there is no CUDA driver: ") + dlerror(), where);
  Driver driver;
  const char* missing = nullptr;
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (function == nullptr) missing = symbol;
  };
#define TAUT_CUDA_FIND(name, symbol, ...) find(driver.name, #symbol);
  TAUT_CUDA_FUNCTIONS(TAUT_CUDA_FIND)
#undef TAUT_CUDA_FIND
  if (missing != nullptr) refuse_driver(std::string("the CUDA driver is too old: it lacks ") + missing, where);

  int version = 0;
  const Result asked = driver.driver_version(&version);
  if (asked == stub_library) refuse_driver("there is no CUDA driver: libcuda.so.1 is only the toolkit's stub", where);
  require(driver, asked, "ask for the CUDA driver's version", where);
  if (version < least_version) {
    refuse_driver("the CUDA driver is too old: it is for CUDA " + std::to_string(version / 1000) + "." +
                      std::to_string(version % 1000 / 10) + ", and Taut needs 12.0",
                  where);
  }
  const Result started = driver.initialize(0);
  if (started == no_device) {
    refuse(where,
           {.cause = "there is no CUDA GPU", .hint = std::string("look at CUDA_VISIBLE_DEVICES, ") + without_gpu});
  }
  require(driver, started, "start the CUDA driver", where);
  return driver;
}

// Its pool keeps what is freed, since the driver would otherwise give that back at each wait.
Gpu open_gpu(const Driver& driver, int number, Location where) {
  const auto check = [&](Result result) { require(driver, result, "open the GPU " + std::to_string(number), where); };
  int count = 0, device = 0;
  check(driver.device_count(&count));
  if (number < 0 || number >= count) {
    refuse(where,
           {.cause = "there is no CUDA GPU " + std::to_string(number) + ": the driver has " + std::to_string(count),
            .hint = "count them from 0, and look at CUDA_VISIBLE_DEVICES"});
  }
  check(driver.find_device(&device, number));
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver.device_attribute(&value, which, device));
    return value;
  };
  Gpu gpu{driver, number, 10 * attribute(major_capability), attribute(most_shared_memory), nullptr, nullptr};
  gpu.architecture += attribute(minor_capability);
  if (gpu.architecture < least_architecture) {
    refuse(where, {.cause = "the GPU " + std::to_string(number) + " is an sm_" + std::to_string(gpu.architecture) +
                            ", and Taut needs sm_80 or later",
                   .hint = std::string("use another GPU, ") + without_gpu});
  }
  check(driver.retain_context(&gpu.context, device));
  const InContext in_context(gpu, where);
  const PoolProperties properties{.device = device};
  uint64_t all = UINT64_MAX;
  check(driver.create_pool(&gpu.pool, &properties));
  check(driver.set_pool_attribute(gpu.pool, release_threshold, &all));
  return gpu;
}

}  // namespace

const Gpu& find_gpu(int number, Location where) {
  static const Driver driver = load_driver(where);
  static std::mutex mutex;
  static auto& opened = *new std::map<int, Gpu>;  // Arrays may outlive the static objects.
  const NoFork no_fork;
  const std::scoped_lock lock(mutex);
  const auto known = opened.find(number);
  return known != opened.end() ? known->second : opened.emplace(number, open_gpu(driver, number, where)).first->second;
}

void require(const Driver& driver, Result result, const std::string& action, Location where) {
  if (result == success) return;
  const char* text = nullptr;
  if (driver.error_text(result, &text) != success) text = "unknown error";
  refuse(where, {.cause = "cannot " + action + ": " + text + " (CUDA error " + std::to_string(result) + ")"});
}

}  // namespace taut::detail::cuda
