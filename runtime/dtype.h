// Going through the element types. Their traits are in <taut/dtype.h>.
#pragma once

#include <taut/dtype.h>

#include <vector>

namespace taut::detail {

// Every DType, in order.
const std::vector<DType>& all_dtypes();

}  // namespace taut::detail
