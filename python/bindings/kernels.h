// A Kernel as Python calls it.
#pragma once

#include <taut/kernel.h>

#include "python/bindings/conversions.h"

namespace taut::python {

struct KernelObject {
  Kernel kernel;
  // What it was built from, which is what a pickle holds: code for one CPU may not run on the next.
  Schedule schedule;
  std::vector<Tensor> arguments;
  BuildOptions options;
};

// Given all the arguments, it fills the outputs. Given only the inputs, it makes the outputs and returns them.
nb::object call(const Kernel& kernel, const nb::tuple& given);

// The same as the slot `tp_call`, which saves nanobind's matching of arguments.
PyObject* call_directly(PyObject* self, PyObject* given, PyObject* keywords) noexcept;

}  // namespace taut::python
