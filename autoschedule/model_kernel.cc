// The cache holds the images of the kernels which pack a graph's weights, and then that of its own kernel.
// The weights are never there. They come from the graph, and are packed again.
#include "autoschedule/model_kernel.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <taut/graph.h>

#include "autoschedule/precompute.h"
#include "autoschedule/scheduler.h"
#include "autoschedule/search/kept_results.h"
#include "codegen/cpu/machine_pool.h"
#include "codegen/cpu/object_cache.h"
#include "graph/fingerprint.h"
#include "runtime/float_settings.h"

namespace taut::detail {
namespace {

// Any other build of the library might lay out an image differently, or have mended a fault in it.
std::optional<std::string> identity_of_library() {
  static const char anchor = 0;
  Dl_info library{};
  struct stat file{};
  if (dladdr(&anchor, &library) == 0 || stat(library.dli_fname, &file) != 0) return {};
  return fmt::format("{} {} {}.{}", file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

// It is read as the library is loaded, since the file may be replaced afterwards.
const std::optional<std::string>& library_identity = *new std::optional(identity_of_library());

std::vector<Tensor> inputs_and_outputs(std::vector<Tensor> inputs, const std::vector<Tensor>& outputs) {
  inputs.insert(inputs.end(), outputs.begin(), outputs.end());
  return inputs;
}

Kernel compiled(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                const ModelKernelOptions& options, Precomputation& ahead, KernelImage* image) {
  const std::vector<Tensor> optimized =
      graph::optimize(outputs, {.winograd = options.winograd, .device = options.build.device}, Location());
  BuildOptions building = options.build;
  for (InPlace& update : building.in_place) {
    const auto is_it = [&](const Tensor& output) { return output.same_as(update.output); };
    update.output = optimized.at(std::ranges::find_if(outputs, is_it) - outputs.begin());
  }
  Schedule schedule(optimized);
  Target target = find_target();
  target.device = building.device;
  // A search is for a CPU, and has not made sure that its schedule can work in place.
  const bool may_be_tuned = building.device == Device::cpu && building.in_place.empty();
  if (!may_be_tuned || !apply_kept_result(schedule, building.threads, ahead, Location())) {
    schedule_free_stages(schedule, target, ahead, Location());
  }
  return build_with_image(schedule, inputs_and_outputs(inputs, optimized), building, image, Location());
}

Kernel restored(std::string_view bytes, std::vector<Array> constants, const BuildOptions& options) {
  KernelImage image = image_in(bytes, constants);
  for (; !bytes.empty(); image = image_in(bytes, constants)) {
    std::ranges::copy(precomputed_by(kernel_from(image, {}, Location()), image.constants, Location()),
                      std::back_inserter(constants));
  }
  return kernel_from(image, options, Location());
}

}  // namespace

Kernel build_model_kernel(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                          const ModelKernelOptions& options) {
  const DefaultFloatSettings default_floats;
  Precomputation ahead{.cached = options.build.cached};
  const bool may_keep =
      options.build.cached && options.takes_only_dense && library_identity && options.build.device == Device::cpu;
  const std::optional<ObjectCache> cache = may_keep ? ObjectCache::open() : std::nullopt;
  std::optional<Fingerprint> graph = cache ? fingerprint_of(inputs_and_outputs(inputs, outputs)) : std::nullopt;
  if (!cache || !graph || !library_identity) return compiled(inputs, outputs, options, ahead, nullptr);

  const std::string key =
      fmt::format("{} {} {} {} {} {} {}", *library_identity, identity_of_host(), graph->hash, inputs.size(),
                  options.winograd, options.build.profiled, state_of_kept_results(options.build.threads));
  if (const std::optional<std::string> bytes = cache->find(key)) {
    return restored(*bytes, graph->constants, options.build);
  }

  KernelImage image;
  Kernel kernel = compiled(inputs, outputs, options, ahead, &image);
  ahead.images.push_back(std::move(image));
  std::ranges::copy(ahead.values, std::back_inserter(graph->constants));
  std::string bytes;
  for (const KernelImage& each : ahead.images) {
    const std::optional<std::string> part = bytes_of_image(each, graph->constants);
    if (!part || each.objects.empty()) return kernel;
    bytes += *part;
  }
  cache->keep(key, bytes);
  return kernel;
}

}  // namespace taut::detail
