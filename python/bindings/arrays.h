// Arrays of other libraries, without copies.
#pragma once

#include <memory_resource>

#include "python/bindings/conversions.h"
#include "runtime/layout.h"

namespace taut::python {

bool is_numpy_array(nb::handle value);

// Its shape and strides are copied into `memory`, since another thread may change the array's own.
detail::View view_of_numpy(nb::handle values, std::pmr::memory_resource& memory);

// A NumPy array that shares the memory, and keeps it alive.
nb::object as_numpy(const Array& array);

// A new array with unset elements, of the library that `example` is from: PyTorch, Taut, or else NumPy.
nb::object empty_like(nb::handle example, std::span<const int64_t> shape, DType type);

// A function of taut._gpu.
nb::object gpu_helper(const char* name);

}  // namespace taut::python
