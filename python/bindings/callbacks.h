// Python functions that define tensors, and those that kernels call.
#pragma once

#include <taut/accelerator.h>
#include <taut/windowed_stage.h>

#include "python/bindings/conversions.h"

namespace taut::python {

// function(*indices). A function that takes another number of them is an Error.
nb::object call_on_indices(nb::handle function, const Tuple& indices);

template <class Result>
detail::IndexFunction<Result> index_function(nb::handle function) {
  return [function](const Tuple& indices) { return result_as<Result>(call_on_indices(function, indices), function); };
}

// The function of an extern stage, an intrinsic or a windowed stage, which gets NumPy arrays. Python cannot take an
// array back from code that keeps it, so they are copies, unless an extern stage has asked for views.
struct NumpyFunction {
  std::shared_ptr<PyObject> function;
  bool takes_views = false;

  void operator()(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const;
  void operator()(const std::vector<BufferWindow>& inputs, const BufferWindow& output) const;
  void operator()(const std::vector<TensorWindow>& inputs, const std::vector<TensorWindow>& outputs) const;
};

}  // namespace taut::python
