// Python functions that define tensors, and those that kernels call.
#pragma once

#include <taut/accelerator.h>

#include "python/bindings/conversions.h"

namespace taut::python {

// function(*indices). A function that takes another number of them is an Error.
nb::object call_on_indices(nb::handle function, const Tuple& indices);

template <class Result>
detail::IndexFunction<Result> index_function(nb::handle function) {
  return [function](const Tuple& indices) { return result_as<Result>(call_on_indices(function, indices), function); };
}

// An ExternFunction that calls `function(inputs, outputs)` on NumPy arrays. Python cannot take an array back from
// code that keeps it, so they are copies, unless the function has asked for views.
struct NumpyFunction {
  std::shared_ptr<PyObject> function;
  bool takes_views = false;

  void operator()(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const;
};

// Likewise an IntrinsicFunction, which always gets copies.
struct TileFunction {
  std::shared_ptr<PyObject> function;

  void operator()(const std::vector<BufferWindow>& inputs, const BufferWindow& output) const;
};

}  // namespace taut::python
