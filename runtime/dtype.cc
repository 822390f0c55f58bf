#include "runtime/dtype.h"

#include <ostream>

#include "runtime/exhaustive.h"

namespace taut {

const std::vector<DType>& detail::all_dtypes() {
  static const auto& all = *new std::vector(enumerators<DType>(type_traits));  // Kernels run in static destructors too.
  return all;
}

int byte_size(DType type) { return detail::type_traits(type).bytes; }

std::ostream& operator<<(std::ostream& out, DType type) { return out << detail::type_traits(type).name; }

}  // namespace taut
