// The call of an exported kernel. The kernel's own function only gathers its tensors and hands them over:
//
//   int sgemm_run(a, b, c) { const DLTensor* tensors[] = {a, b, c}; return taut_call_export(&description, tensors); }
//
// So the checks are the same as for a kernel of `build`, and they run before any instruction that the CPU may lack.
#include "runtime/exported.h"

#include <taut/runtime.h>

#include <array>
#include <memory>
#include <memory_resource>
#include <sstream>

#include "runtime/call.h"
#include "runtime/cpu.h"
#include "runtime/dlpack.h"
#include "runtime/float_settings.h"
#include "runtime/fork.h"
#include "runtime/parallel.h"
#include "runtime/refuse.h"
#include "runtime/signature.h"

namespace taut::detail {

// What the first call works out from a kernel's description, and later calls reuse.
struct LoadedKernel {
  Signature signature;
  std::vector<std::string> argument_names;
  KernelState state;
};

namespace {

constexpr Location in_c;  // A caller whose line is not known.

thread_local std::string last_error;

// Comes back as TAUT_UNSUPPORTED, where any other error is TAUT_FAILED.
struct Unsupported : Error {
  explicit Unsupported(const Refusal& refusal) : Error(refusal.at(in_c)) {}
};

void require_support(const TautExport& kernel) {
  if (kernel.version > TAUT_INTERFACE_VERSION) {
    throw Unsupported({.cause = "it needs version " + std::to_string(kernel.version) +
                                " of Taut's interface, and this runtime has " + std::to_string(TAUT_INTERFACE_VERSION),
                       .hint = "install a newer libtaut_runtime"});
  }
  std::istringstream features(kernel.features);
  std::string missing;
  for (std::string feature; features >> feature;) {
    if (!cpu_has(feature)) missing += (missing.empty() ? "" : ", ") + feature;
  }
  if (!missing.empty()) {
    throw Unsupported({.cause = "this CPU lacks " + missing, .hint = "export the kernel for an older CPU"});
  }
}

LoadedKernel& load(TautExport& kernel) {
  const NoFork no_fork;  // A stream may lock the global locale.
  require_support(kernel);
  auto fresh = std::make_unique<LoadedKernel>();
  for (const TautParameter& parameter : std::span(kernel.parameters, kernel.parameter_count)) {
    fresh->signature.push_back({.name = parameter.name,
                                .type = static_cast<DType>(parameter.type),
                                .shape = {parameter.shape, parameter.shape + parameter.rank},
                                .shape_text = parameter.shape_text,
                                .is_output = parameter.is_output != 0});
    fresh->argument_names.push_back(argument_name(fresh->signature, fresh->signature.size() - 1));
  }
  fresh->state.max_threads = max_threads_from_environment(in_c);
  fresh->state.counters = std::vector<StageCounters>(kernel.counted_stages);
  LoadedKernel* first = nullptr;  // Threads may race to make the first call.
  return kernel.loaded.compare_exchange_strong(first, fresh.get()) ? *fresh.release() : *first;
}

void run(const TautExport& kernel, LoadedKernel& loaded, const DLTensor* const* tensors) {
  // The three lists lie on the stack, unless there are unusually many arguments.
  std::array<std::byte, usual_arguments * (sizeof(View) + sizeof(void*) + sizeof(TautArray))> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  const size_t count = loaded.signature.size();
  std::pmr::vector<View> views(count, &memory);
  std::pmr::vector<const View*> arrays(count, &memory);
  std::pmr::vector<TautArray> arguments(count, &memory);
  for (size_t i = 0; i < count; ++i) {
    views[i] = view_of(loaded.argument_names[i], tensors[i], in_c);
    arrays[i] = &views[i];
  }
  pass_arguments(loaded.signature, arrays, arguments.data(), in_c);
  const DefaultFloatSettings default_floats;
  TautCall call{.kernel = loaded.state};
  if (kernel.entry(&call, arguments.data(), kernel.constants) != 0) refuse(in_c, {.cause = call.failure});
}

void set_last_error(const TautExport& kernel, const std::exception& error) try {
  last_error = kernel.name + std::string(": ") + error.what();
} catch (const std::bad_alloc&) {
  last_error = "out of memory";  // Short enough for a string to hold in place.
}

}  // namespace
}  // namespace taut::detail

int taut_call_export(TautExport* kernel, const DLTensor* const* tensors) noexcept try {
  taut::detail::LoadedKernel* loaded = kernel->loaded;
  taut::detail::run(*kernel, loaded != nullptr ? *loaded : taut::detail::load(*kernel), tensors);
  return TAUT_OK;
} catch (const std::exception& error) {
  taut::detail::set_last_error(*kernel, error);
  return dynamic_cast<const taut::detail::Unsupported*>(&error) != nullptr ? TAUT_UNSUPPORTED : TAUT_FAILED;
}

void taut_unload_export(TautExport* kernel) noexcept { delete kernel->loaded.exchange(nullptr); }

int taut_interface_version() { return TAUT_INTERFACE_VERSION; }

const char* taut_last_error() { return taut::detail::last_error.c_str(); }
