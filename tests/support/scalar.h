// What each scalar operation means, written from the specification alone.
#pragma once

#include <taut/array.h>

#include <cstdint>
#include <span>
#include <string>

#include "te/expr/node.h"
#include "tests/support/reference.h"

namespace taut::test {

// A value of any type. Floats use `real`; the others use `integer`, which for u64 holds the bits.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
  const detail::Node* fault = nullptr;  // The read or check that failed, if this value rests on one.
};

// Casts as `taut::cast` does.
Scalar convert(const Scalar& value, DType from, DType to);

// The result of a node that is neither a leaf nor an effect. It rests only on the operands that it needs.
Scalar operate(const detail::Node& node, std::span<const Scalar* const> operands, Inexactness& seen);

Scalar element_of(const Array& array, int64_t position);
void set_element(const Array& array, int64_t position, const Scalar& value);

std::string text_of(const Scalar& value, DType type);

}  // namespace taut::test
