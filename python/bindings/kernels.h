// A Kernel as Python calls it.
#pragma once

#include <taut/kernel.h>

#include "python/bindings/conversions.h"

namespace taut::python {

class KernelObject {
 public:
  // Builds it.
  KernelObject(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options);

  // Given all the arguments, it fills the outputs. Given only the inputs, it makes the outputs and returns them.
  nb::object call(const nb::args& given) const;

  Kernel kernel;
  // What it was built from, which is what a pickle holds: code for one CPU may not run on the next.
  Schedule schedule;
  std::vector<Tensor> arguments;
  BuildOptions options;

 private:
  struct Output {
    size_t position;
    std::optional<size_t> updated_input;  // Its number among the inputs.
  };

  Array argument_at(size_t position, nb::handle value) const;
  nb::object make_outputs(const nb::args& inputs, std::vector<Array>& arrays) const;

  std::vector<size_t> inputs_;  // Their positions among the arguments.
  std::vector<Output> outputs_;
  std::optional<std::vector<std::vector<int64_t>>> constant_shapes_;  // Of the outputs.
};

}  // namespace taut::python
