// Kernels for programs that do not link the compiler. docs/export.md describes their C interface.
#pragma once

#include <taut/kernel.h>

#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// For `export_kernel`.
struct ExportOptions {
  /// The kernel becomes the C functions NAME_run and NAME_run_with. By default the name is the header's, without ".h".
  std::string name = {};
  /// Here `cpu` may also name a CPU or a triple that this machine cannot run, such as "aarch64-linux-gnu".
  BuildOptions build = {};
  /// The arguments that may have any strides. The file still has code of its own for a call with dense tensors.
  std::vector<Tensor> strided = {};
};

/// Compiles a schedule into an object file, if `path` ends in ".o", or a shared library, if it ends in ".so". Writes a
/// C header beside it: "sgemm.h" for "sgemm.o" or "libsgemm.so".
void export_kernel(const Schedule& schedule, const std::vector<Tensor>& arguments, const std::string& path,
                   const ExportOptions& options = {}, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
