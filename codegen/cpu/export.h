// Several kernels behind one C function. Exported for the importer, but not part of the API.
#pragma once

#include <taut/export.h>

#include "codegen/cpu/export_link.h"

namespace taut::detail {

struct ChainedKernel {
  Schedule schedule;
  std::vector<Tensor> arguments;
  std::vector<Tensor> strided;
  ExportLink link = {};
};

// As `export_kernel`, without `options.strided`. A single kernel needs no link.
[[gnu::visibility("default")]] void export_chain(const std::vector<ChainedKernel>& kernels, const std::string& path,
                                                 const ExportOptions& options, Location where);

}  // namespace taut::detail
