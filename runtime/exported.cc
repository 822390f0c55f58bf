// The call of an exported kernel. The kernel's own function only gathers its tensors and hands them over:
//
//   int sgemm_run(a, b, c) { const DLTensor* tensors[] = {a, b, c}; return taut_call_export(&description, tensors); }
//
// So the checks are the same as for a kernel of `build`, and they run before any instruction that the CPU may lack.
#include "runtime/exported.h"

#include <taut/runtime.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <memory_resource>
#include <sstream>

#include "runtime/call.h"
#include "runtime/cpu.h"
#include "runtime/dlpack.h"
#include "runtime/float_settings.h"
#include "runtime/fork.h"
#include "runtime/gpu/cuda_call.h"
#include "runtime/parallel.h"
#include "runtime/refuse.h"
#include "runtime/scalars.h"
#include "runtime/strides.h"

namespace taut::detail {

// What the first call works out from a kernel's description, and later calls reuse.
struct LoadedKernel {
  Signature signature;
  std::vector<std::string> argument_names;
  std::vector<std::vector<ArrayLayout>> variant_layouts;
  KernelState state;
};

namespace {

constexpr Location in_c;  // A caller whose line is not known.

thread_local std::string last_error;

// Comes back as TAUT_UNSUPPORTED, where any other error is TAUT_FAILED.
struct Unsupported : Error {
  explicit Unsupported(const Refusal& refusal) : Error(refusal.at(in_c)) {}
};

void require_version(int64_t version) {
  if (version <= TAUT_INTERFACE_VERSION) return;
  throw Unsupported({.cause = "it needs version " + std::to_string(version) +
                              " of Taut's interface, and this runtime has " + std::to_string(TAUT_INTERFACE_VERSION),
                     .hint = "install a newer libtaut_runtime"});
}

void require_support(const TautExport& kernel) {
  require_version(kernel.version);
  std::istringstream features(kernel.features);
  std::string missing;
  for (std::string feature; features >> feature;) {
    if (!cpu_has(feature)) missing += (missing.empty() ? "" : ", ") + feature;
  }
  if (!missing.empty()) {
    throw Unsupported({.cause = "this CPU lacks " + missing, .hint = "export the kernel for an older CPU"});
  }
}

bool runs_on_gpu(const TautExport& kernel) { return kernel.version >= 2 && kernel.device == kDLCUDA; }

void check_options(const TautExport& kernel, const TautCallOptions& options) {
  require_version(options.version);
  if (options.version < 2) {
    refuse(in_c, {.cause = "the options have the version " + std::to_string(options.version),
                  .hint = "set it to TAUT_INTERFACE_VERSION"});
  }
  const int device = options.device.device_type;
  if (runs_on_gpu(kernel)) {
    if (device == 0 || device == kDLCUDA) return;
    throw Unsupported({.cause = "it runs on a CUDA GPU, but is given a device of type " + std::to_string(device),
                       .hint = "give kDLCUDA, or leave the device at 0"});
  }
  if ((device != 0 && device != kernel.device) || options.stream != nullptr) {
    throw Unsupported({.cause = "it runs on the CPU, but is given " +
                                (options.stream != nullptr ? "a stream" : "a device of type " + std::to_string(device)),
                       .hint = "leave the device and the stream at 0"});
  }
}

void load_version_2(const TautExport& kernel, LoadedKernel& loaded) {
  for (size_t i = 0; i < loaded.signature.size(); ++i) {
    loaded.signature[i].follows_from_inputs = kernel.uses[i].follows_from_inputs != 0;
    if (runs_on_gpu(kernel)) loaded.signature[i].device = Device::cuda;
    if (kernel.uses[i].in_place_with >= 0) loaded.signature[i].in_place_with = kernel.uses[i].in_place_with;
  }
  for (const TautVariant& variant : std::span(kernel.variants, kernel.variant_count)) {
    std::vector<ArrayLayout>& layouts = loaded.variant_layouts.emplace_back();
    for (const int64_t layout : std::span(variant.layouts, kernel.parameter_count)) {
      layouts.push_back(static_cast<ArrayLayout>(layout));
    }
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
  if (kernel.version >= 2) load_version_2(kernel, *fresh);
  fresh->state.max_threads = max_threads_from_environment(in_c);
  fresh->state.counters = std::vector<StageCounters>(kernel.counted_stages);
  LoadedKernel* first = nullptr;  // Threads may race to make the first call.
  return kernel.loaded.compare_exchange_strong(first, fresh.get()) ? *fresh.release() : *first;
}

// Its lists lie on the stack, unless there are unusually many arguments.
class ExportedCall {
 public:
  explicit ExportedCall(TautExport& kernel) : kernel_(kernel), loaded_(loaded(kernel)) {}

  void run(const DLTensor* const* tensors) {
    for (size_t i = 0; i < count_; ++i) set(i, view_of(loaded_.argument_names[i], tensors[i], in_c));
    compute();
  }

  void run(const TautArgument* arguments, int64_t count, const TautCallOptions& options) {
    check_options(kernel_, options);
    if (options.device.device_type == kDLCUDA) gpu_ = options.device.device_id;
    stream_ = options.stream;
    check_argument_count(loaded_.signature, arguments != nullptr && count > 0 ? count : 0, in_c);
    std::pmr::vector<uint64_t> numbers(count_, &memory_);
    for (size_t i = 0; i < count_; ++i) take(i, arguments[i], numbers[i], options);
    if (options.only_shapes == 0 && std::ranges::count(arrays_, nullptr) == 0) return compute();

    std::vector<int64_t> shapes = pass_shapes(loaded_.signature, arrays_, passed_.data(), in_c);
    enter(kernel_.entry, shapes.data());
    for (size_t i = 0; i < count_; ++i) {
      if (arrays_[i] == nullptr) allocate(i, options);
    }
    if (options.only_shapes == 0) compute();
  }

 private:
  static LoadedKernel& loaded(TautExport& kernel) {
    LoadedKernel* known = kernel.loaded;
    return known != nullptr ? *known : load(kernel);
  }

  void set(size_t i, const View& view) { arrays_[i] = &(views_[i] = view); }

  void take(size_t i, const TautArgument& argument, uint64_t& element, const TautCallOptions& options) {
    const std::string& name = loaded_.argument_names[i];
    const ArgumentRule& rule = loaded_.signature[i];
    const auto set_number = [&](PlainNumber number) {
      set(i, view_of_number(loaded_.signature, i, number, element, in_c));
    };
    switch (argument.kind) {
      case TAUT_TENSOR: return set(i, view_of(name, argument.as.tensor, in_c));
      case TAUT_VERSIONED_TENSOR:
        return set(i, view_of(name, reinterpret_cast<const VersionedTensor*>(argument.as.versioned), in_c));
      case TAUT_INTEGER: return set_number(argument.as.integer);
      case TAUT_UNSIGNED: return set_number(argument.as.unsigned_integer);
      case TAUT_REAL: return set_number(argument.as.real);
      case TAUT_NEW_OUTPUT:
        if (!rule.is_output) refuse(in_c, {.cause = name + " is an input, but is given as a new output"});
        if (options.allocate != nullptr) return;
        refuse(in_c, {.cause = name + " is to be allocated, but the options have no function for that",
                      .hint = "set TautCallOptions::allocate"});
      default:
        refuse(in_c, {.cause = name + " is of the unknown kind " + std::to_string(argument.kind),
                      .hint = "make it with taut_tensor or another function of <taut/call.h>"});
    }
  }

  void allocate(size_t i, const TautCallOptions& options) {
    const std::string& name = loaded_.argument_names[i];
    const ArgumentRule& rule = loaded_.signature[i];
    const std::span<const int64_t> shape(passed_[i].shape, rule.shape.size());
    bytes_of(name, shape, rule.type, in_c);  // So that the host can multiply the extents.
    DLTensor tensor{.data = nullptr,
                    .device = runs_on_gpu(kernel_) ? DLDevice{kDLCUDA, gpu()} : DLDevice{kDLCPU, 0},
                    .ndim = static_cast<int>(shape.size()),
                    .dtype = dlpack_type(rule.type),
                    .shape = const_cast<int64_t*>(shape.data()),
                    .strides = nullptr,
                    .byte_offset = 0};
    if (const int status = options.allocate(options.host, static_cast<int64_t>(i), &tensor); status != 0) {
      refuse(in_c, {.cause = "the host could not allocate " + name + " as " + describe_array(rule.type, shape) +
                             ": its function returned " + std::to_string(status)});
    }
    if (options.only_shapes == 0) set(i, view_of(name, &tensor, in_c));
  }

  void compute() {
    if (pass_arguments(loaded_.signature, arrays_, passed_.data(), in_c)) return enter(kernel_.entry, nullptr);
    const size_t variant = variant_for(layouts_of(loaded_.signature, arrays_));
    const std::vector<int64_t> strides = pass_strides(loaded_.variant_layouts[variant], arrays_, passed_.data());
    enter(kernel_.variants[variant].entry, nullptr);
  }

  size_t variant_for(const std::vector<ArrayLayout>& given) const {
    const auto& variants = loaded_.variant_layouts;
    for (size_t variant = 0; variant < variants.size(); ++variant) {
      if (std::ranges::equal(given, variants[variant], std::less_equal())) return variant;
    }
    size_t i = 0;
    while (given[i] <= (variants.empty() ? ArrayLayout::dense : variants.back()[i])) ++i;
    const std::string fault = views_[i].layout == ArrayLayout::dense
                                  ? " is not aligned to 16 bytes"
                                  : " is not dense and row-major: " + describe_strides(views_[i]);
    refuse(in_c, {.cause = loaded_.argument_names[i] + fault,
                  .hint = "pass a contiguous copy of it, or export the kernel with it among ExportOptions::strided"});
  }

  int gpu() const { return gpu_of(arrays_, gpu_, in_c); }

  void enter(TautEntry entry, int64_t* shapes) {
    TautCall call{.kernel = loaded_.state};
    if (runs_on_gpu(kernel_) && shapes == nullptr) {
      CudaCall device(loaded_.state, std::make_shared<const StreamData>(gpu(), stream_), in_c);
      device.send_scalars(arrays_, passed_.data());
      return device.run(call, entry, passed_.data(), kernel_.constants);
    }
    const TautStatus status = kernel_.version == 1
                                  ? std::bit_cast<TautEntryOfVersion1>(entry)(&call, passed_.data(), kernel_.constants)
                                  : entry(&call, passed_.data(), kernel_.constants, shapes);
    if (status != 0) refuse(in_c, {.cause = call.failure});
  }

  const TautExport& kernel_;
  LoadedKernel& loaded_;
  std::optional<int> gpu_;
  void* stream_ = nullptr;
  size_t count_ = loaded_.signature.size();
  const DefaultFloatSettings default_floats_;
  std::array<std::byte, usual_arguments * (sizeof(View) + sizeof(void*) + sizeof(TautArray) + sizeof(uint64_t))> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<View> views_{count_, &memory_};
  std::pmr::vector<const View*> arrays_{count_, &memory_};  // Null for an output that is still to be allocated.
  std::pmr::vector<TautArray> passed_{count_, &memory_};
};

void set_last_error(const TautExport& kernel, const std::exception& error) try {
  last_error = kernel.name + std::string(": ") + error.what();
} catch (const std::bad_alloc&) {
  last_error = "out of memory";  // Short enough for a string to hold in place.
}

template <class... Arguments>
int status_of_call(TautExport& kernel, const Arguments&... arguments) try {
  ExportedCall(kernel).run(arguments...);
  return TAUT_OK;
} catch (const std::exception& error) {
  return status_of_failure(kernel, error);
}

}  // namespace

int status_of_failure(const TautExport& kernel, const std::exception& error) noexcept {
  set_last_error(kernel, error);
  return dynamic_cast<const Unsupported*>(&error) != nullptr ? TAUT_UNSUPPORTED : TAUT_FAILED;
}

}  // namespace taut::detail

int taut_call_export(TautExport* kernel, const DLTensor* const* tensors) noexcept {
  return taut::detail::status_of_call(*kernel, tensors);
}

int taut_call_export_with(TautExport* kernel, const TautArgument* arguments, int64_t count,
                          const TautCallOptions* options) noexcept {
  TautCallOptions defaults{};
  defaults.version = TAUT_INTERFACE_VERSION;
  return taut::detail::status_of_call(*kernel, arguments, count, options != nullptr ? *options : defaults);
}

void taut_unload_export(TautExport* kernel) noexcept { delete kernel->loaded.exchange(nullptr); }

int taut_interface_version() { return TAUT_INTERFACE_VERSION; }

const char* taut_last_error() { return taut::detail::last_error.c_str(); }
