// An output does not need a read whose value cannot matter, such as that of `a(i) % 1`, even if the element fails.
#pragma once

#include "tests/support/reference.h"

namespace taut::test {

// Like evaluate_reference, but each element that fails in some other tensor than these has this value instead.
Reference evaluate_with_stand_in(const std::vector<Tensor>& tensors, const Given& given, int64_t stand_in);

}  // namespace taut::test
