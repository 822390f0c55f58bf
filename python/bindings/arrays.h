// Arrays of other libraries, without copies.
#pragma once

#include "python/bindings/conversions.h"

namespace taut::python {

bool is_numpy_array(nb::handle value);

// As `array_from`, but the caller keeps a NumPy array alive, which saves time.
Array borrow_array(nb::handle values);

// A NumPy array that shares the memory, and keeps it alive.
nb::object as_numpy(const Array& array);

// A new array with unset elements, of the library that `example` is from: PyTorch, Taut, or else NumPy.
nb::object empty_like(nb::handle example, const std::vector<int64_t>& shape, DType type);

}  // namespace taut::python
