#include "tests/fuzz/keep.h"

#include <fmt/ranges.h>

#include <fstream>

#include "lower/program.h"
#include "runtime/dlpack.h"
#include "tests/support/arrays.h"

namespace taut::fuzz {

void keep_if_asked(const RandomProgram& program, const Kernel& kernel, BuildOptions options,
                   const test::Reference& reference) {
  const std::string name = fmt::format("k{:x}", std::hash<std::string>()(program.script));
  const bool is_for_gpu = program.device != Device::cpu;
  if (const char* folder = std::getenv("TAUT_FUZZ_PTX"); folder != nullptr && is_for_gpu) {
    std::ofstream(fmt::format("{}/{}.ptx", folder, name)) << kernel.assembly();
  }
  const char* folder = std::getenv("TAUT_FUZZ_EXPORT");
  if (folder == nullptr || reference.may_fail) return;
  const std::vector<Tensor> arguments = program.arguments();
  if (is_for_gpu) options.device = Device::cuda;
  if (!lower(program.schedule, arguments, options)->routines.empty()) return;
  const std::string stem = fmt::format("{}/{}", folder, name);
  if (const char* cpu = std::getenv("TAUT_FUZZ_EXPORT_CPU")) options.cpu = cpu;
  export_kernel(program.schedule, arguments, stem + ".o", {.build = options});

  const std::vector<Array> arrays = test::arrays_for(arguments, program.given);
  kernel.run(arrays);
  std::ofstream lines(stem + ".txt"), bytes(stem + ".bin", std::ios::binary);
  for (size_t k = 0; k < arrays.size(); ++k) {
    const DLDataType type = detail::dlpack_type(arrays[k].dtype());
    lines << fmt::format("{:d} {} {} {}\n", k >= program.inputs.size(), type.code, type.bits,
                         fmt::join(arrays[k].shape(), " "));
    bytes.write(static_cast<const char*>(arrays[k].data()), arrays[k].size() * byte_size(arrays[k].dtype()));
  }
}

}  // namespace taut::fuzz
