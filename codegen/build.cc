#include "codegen/kernel.h"

namespace taut {

Kernel build(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
             Location where) {
  return detail::compile(lower(schedule, arguments, options, where), where);
}

}  // namespace taut
