#include "runtime/gpu/loaded.h"

#include <array>
#include <bit>
#include <cstring>

#include "runtime/fork.h"
#include "runtime/gpu/queue.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// The driver compiles the PTX for its GPU, and keeps the result in a cache of its own.
void* load_module(const cuda::Gpu& gpu, const TautLaunch& kernel, Location where) {
  const std::string name = kernel.stage, architecture = "sm_" + std::to_string(gpu.architecture);
  const char* directive = "\n.target sm_";
  const char* target = std::strstr(static_cast<const char*>(kernel.code), directive);
  if (target != nullptr && std::atoi(target + std::strlen(directive)) > gpu.architecture) {
    refuse(where, {.cause = name + " is compiled for a later GPU than this " + architecture,
                   .hint = "build it for the GPU " + architecture});
  }
  if (kernel.shared_bytes > gpu.shared_bytes) {
    refuse(where, {.cause = name + " needs " + std::to_string(kernel.shared_bytes) +
                            " bytes of shared memory, and this GPU has " + std::to_string(gpu.shared_bytes),
                   .hint = "use smaller tiles; a build for the GPU " + architecture + " says which stages take them"});
  }
  std::array<char, 1024> log{};
  std::array options{cuda::error_log, cuda::error_log_size};
  std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
  void* module = nullptr;
  const cuda::Result result =
      gpu.driver.load_module(&module, kernel.code, options.size(), options.data(), values.data());
  require(gpu.driver, result, "load the code of " + name + (log[0] == 0 ? "" : " (" + std::string(log.data()) + ")"),
          where);
  return module;
}

}  // namespace

// Any stream may still be at work with these.
LoadedOnGpus::~LoadedOnGpus() {
  for (const auto& loaded : gpus_) {
    give_back(*loaded.first, [&](const cuda::Driver& driver) {
      driver.wait_for_context();
      for (const auto& [ptx, code] : loaded.second.code) {
        if (code.module != nullptr) driver.unload_module(code.module);
      }
      for (const auto& [original, copy] : loaded.second.constants) driver.free(copy, nullptr);
    });
  }
}

void* LoadedOnGpus::function(const StreamData& stream, const TautLaunch& kernel, Location where) {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  const cuda::Driver& driver = stream.gpu.driver;
  Code& code = gpus_[&stream.gpu].code[kernel.code];
  if (code.function != nullptr) return code.function;
  if (code.module == nullptr) code.module = load_module(stream.gpu, kernel, where);
  void* function = nullptr;
  const std::string action = std::string("prepare the code of ") + kernel.stage;
  require(driver, driver.find_function(&function, code.module, kernel.entry), action, where);
  const int bytes = static_cast<int>(kernel.shared_bytes);
  require(driver, driver.set_function_attribute(function, cuda::dynamic_shared_memory, bytes), action, where);
  return code.function = function;
}

// The copy is complete before another stream can find it.
void* LoadedOnGpus::constant(const StreamData& stream, const void* data, int64_t bytes, Location where) {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  auto& constants = gpus_[&stream.gpu].constants;
  if (const auto known = constants.find({data, bytes}); known != constants.end()) return known->second;
  const auto free = [&](void* memory) { stream.gpu.driver.free(memory, stream.handle); };
  std::unique_ptr<void, decltype(free)> copy(stream.allocate(bytes, "a constant", where), free);
  stream.copy_in(copy.get(), data, bytes, where);
  stream.wait(where);
  constants[{data, bytes}] = copy.get();
  return copy.release();
}

}  // namespace taut::detail
