#include "tests/gpu/mock_driver/mock_driver.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <source_location>
#include <string_view>

mock_cuda::State& mock_cuda::state() {
  static auto& only = *new State;
  return only;
}

namespace {

using mock_cuda::state;
using Handle = void*;

constexpr int invalid_value = 1, out_of_memory = 2, no_device = 100, not_found = 500;

struct Function {
  Handle module;
  std::string entry;
  size_t parameters;
  int shared_bytes = 48 << 10;
};

bool is_initialized = false;
std::map<int, char> contexts, pools;  // By device. Their addresses are the handles.
thread_local std::vector<Handle> current_contexts;
std::deque<Function> functions;
std::set<Handle> recorded_events;

Handle new_handle() {
  static uintptr_t next = 0x1000;
  return reinterpret_cast<Handle>(next += 16);  // NOLINT(performance-no-int-to-ptr)
}

bool is_among(const std::map<int, char>& all, Handle handle) {
  return std::ranges::any_of(all, [&](const auto& entry) { return &entry.second == handle; });
}
bool is_device(int device) { return is_initialized && device >= 0 && device < state().devices; }
bool is_stream(Handle stream) { return reinterpret_cast<uintptr_t>(stream) <= 1 || state().streams.contains(stream); }

bool is_device_memory(const void* start, size_t bytes) {
  auto* address = static_cast<char*>(const_cast<void*>(start));
  const auto after = state().allocations.upper_bound(address);
  return after != state().allocations.begin() && address + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// Notes a call, and does what it says if it is neither to fail nor wrong. `giving_back` cannot be made to fail, since
// nothing could be done about it.
enum class Kind : uint8_t { anywhere, in_context, giving_back };
int call(
    Kind kind, bool has_right_arguments, const std::function<void()>& action = [] {},
    std::source_location where = std::source_location::current()) {
  const std::string_view signature = where.function_name();
  const size_t start = signature.find("cu");
  const std::string& name = state().calls.emplace_back(signature.substr(start, signature.find('(') - start));
  if (!has_right_arguments || (kind != Kind::anywhere && current_contexts.empty())) {
    state().violations.push_back(name + (has_right_arguments ? " has no context" : " has wrong arguments"));
    return invalid_value;
  }
  if (kind != Kind::giving_back && state().calls_until_failure-- == 0) return state().failure;
  action();
  return 0;
}

int copy(void* to, const void* from, size_t bytes, Handle stream, bool to_device, bool from_device,
         std::source_location where = std::source_location::current()) {
  const bool is_right = to != nullptr && from != nullptr && is_device_memory(to, bytes) == to_device &&
                        is_device_memory(from, bytes) == from_device && is_stream(stream);
  return call(Kind::in_context, is_right, [&] { std::memcpy(to, from, bytes); }, where);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
extern "C" {

int cuDriverGetVersion(int* version) {
  return call(Kind::anywhere, version != nullptr, [&] { *version = state().version; });
}

int cuGetErrorString(int error, const char** text) {
  *text = error == out_of_memory ? "out of memory" : "the mock was told to fail";
  return 0;
}

int cuInit(unsigned flags) {
  return state().devices == 0 ? no_device : call(Kind::anywhere, flags == 0, [] { is_initialized = true; });
}

int cuDeviceGetCount(int* count) {
  return call(Kind::anywhere, is_initialized, [&] { *count = state().devices; });
}
int cuDeviceGet(int* device, int ordinal) {
  return call(Kind::anywhere, is_device(ordinal), [&] { *device = ordinal; });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const std::map<int, int> known{
      {75, state().architecture / 10}, {76, state().architecture % 10}, {97, state().shared_bytes}};
  return call(Kind::anywhere, is_device(device) && known.contains(attribute), [&] { *value = known.at(attribute); });
}

int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return call(Kind::anywhere, is_device(device), [&] { *context = &contexts[device]; });
}

int cuCtxPushCurrent_v2(Handle context) {
  return call(Kind::anywhere, is_among(contexts, context), [&] {
    current_contexts.push_back(context);
    ++state().pushed_contexts;
  });
}

int cuCtxPopCurrent_v2(Handle* context) {
  return call(Kind::giving_back, true, [&] {
    *context = current_contexts.back();
    current_contexts.pop_back();
    --state().pushed_contexts;
  });
}

int cuCtxSynchronize() { return call(Kind::in_context, true); }

// Pinned, not to be shared, on a device; and then zeros, up to 88 bytes.
int cuMemPoolCreate(Handle* pool, const int* properties) {
  const bool is_right = properties[0] == 1 && properties[1] == 0 && properties[2] == 1 && is_device(properties[3]) &&
                        std::count(properties + 4, properties + 22, 0) == 18;
  return call(Kind::anywhere, is_right, [&] { *pool = &pools[properties[3]]; });
}

int cuMemPoolSetAttribute(Handle pool, int attribute, void* value) {
  return call(Kind::anywhere, is_among(pools, pool) && attribute == 4 && value != nullptr);
}

int cuMemAllocFromPoolAsync(void** memory, size_t bytes, Handle pool, Handle stream) {
  if (bytes > state().memory_bytes) return out_of_memory;
  return call(Kind::in_context, bytes > 0 && is_among(pools, pool) && is_stream(stream), [&] {
    *memory = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0x01, bytes);
    state().allocations[static_cast<char*>(*memory)] = bytes;
  });
}

int cuMemFreeAsync(void* memory, Handle stream) {
  return call(Kind::giving_back, state().allocations.contains(static_cast<char*>(memory)) && is_stream(stream), [&] {
    state().allocations.erase(static_cast<char*>(memory));
    std::free(memory);
  });
}

int cuMemsetD8Async(void* memory, unsigned char value, size_t bytes, Handle stream) {
  return call(Kind::in_context, is_device_memory(memory, bytes) && is_stream(stream),
              [&] { std::memset(memory, value, bytes); });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, stream, true, false);
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, stream, false, true);
}
int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, stream, true, true);
}

int cuModuleLoadDataEx(Handle* module, const char* ptx, unsigned count, const int* options, void** values) {
  const bool has_log = count == 2 && options[0] == 5 && options[1] == 6 && values[0] != nullptr && values[1] != nullptr;
  return call(Kind::in_context, has_log && std::strstr(ptx, "\n.version 8.0\n") != nullptr, [&] {
    state().modules[*module = new_handle()] = ptx;
    if (const char* folder = std::getenv("MOCK_CUDA_PTX")) {
      std::ofstream(folder + ("/" + std::to_string(std::hash<std::string>()(ptx))) + ".ptx") << ptx;
    }
  });
}

int cuModuleUnload(Handle module) {
  return call(Kind::giving_back, state().modules.contains(module), [&] { state().modules.erase(module); });
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  if (!state().modules.contains(module)) return call(Kind::in_context, false);
  const std::string& ptx = state().modules.at(module);
  const size_t start = ptx.find(std::string(".entry ") + name + "(");
  if (start == std::string::npos) return not_found;
  const std::string parameters = ptx.substr(start, ptx.find(')', start) - start);
  return call(Kind::in_context, true, [&] {
    *function =
        &functions.emplace_back(Function{module, name, static_cast<size_t>(std::ranges::count(parameters, ',')) + 1});
  });
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  return call(Kind::in_context, attribute == 8 && value >= 0 && value <= state().shared_bytes,
              [&] { function->shared_bytes = value; });
}

int cuLaunchKernel(const Function* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Handle stream, void** parameters,
                   void** extra) {
  const bool has_shape = blocks > 0 && blocks < 1U << 31 && threads > 0 && threads <= 1024 &&
                         blocks_y * blocks_z * threads_y * threads_z == 1;
  const bool is_right =
      has_shape && state().modules.contains(function->module) && is_stream(stream) && extra == nullptr &&
      static_cast<int>(shared_bytes) <= function->shared_bytes &&
      state().modules.at(function->module).find("ntid " + std::to_string(threads)) != std::string::npos;
  return call(Kind::in_context, is_right, [&] {
    mock_cuda::Launch launch{function->entry, blocks, threads, shared_bytes, stream, {}};
    for (size_t k = 0; k < function->parameters; ++k) {
      launch.arguments.push_back(*static_cast<uint64_t*>(parameters[k]));
    }
    state().launches.push_back(launch);
    if (state().on_launch) state().on_launch(launch);
  });
}

int cuStreamCreate(Handle* stream, unsigned flags) {
  return call(Kind::in_context, flags <= 1, [&] { state().streams.insert(*stream = new_handle()); });
}
int cuStreamDestroy_v2(Handle stream) {
  return call(Kind::giving_back, state().streams.contains(stream), [&] { state().streams.erase(stream); });
}
int cuStreamSynchronize(Handle stream) { return call(Kind::in_context, is_stream(stream)); }
int cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return call(Kind::in_context,
              is_stream(stream) && state().events.contains(event) && recorded_events.contains(event) && flags == 0);
}

int cuEventCreate(Handle* event, unsigned flags) {
  return call(Kind::in_context, flags == 2, [&] { state().events.insert(*event = new_handle()); });
}
int cuEventRecord(Handle event, Handle stream) {
  return call(Kind::in_context, state().events.contains(event) && is_stream(stream),
              [&] { recorded_events.insert(event); });
}
int cuEventDestroy_v2(Handle event) {
  return call(Kind::giving_back, state().events.contains(event), [&] { state().events.erase(event); });
}
}
// NOLINTEND(readability-identifier-naming)
