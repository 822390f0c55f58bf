// Calling a kernel. A small call is to cost about what one of NumPy's functions does.
#include "python/bindings/arrays.h"
#include "python/bindings/kernels.h"
#include "python/bindings/long_calls.h"
#include "te/tensor/definition.h"

namespace taut::python {
namespace {

using Shapes = std::vector<std::vector<int64_t>>;

std::optional<Shapes> constant_shapes_of(const std::vector<Tensor>& tensors) {
  Shapes shapes;
  for (const Tensor& tensor : tensors) {
    shapes.emplace_back();
    for (const Expr& extent : tensor.shape()) {
      if (!extent.as_int()) return std::nullopt;
      shapes.back().push_back(*extent.as_int());
    }
  }
  return shapes;
}

bool is_plain_number(nb::handle value) { return !is_numpy_array(value) && is_number(value); }

}  // namespace

KernelObject::KernelObject(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options)
    : schedule(schedule), arguments(arguments), options(options) {
  kernel = interruptibly([=, where = here()] { return build(schedule, arguments, options, where); });
  std::vector<Tensor> outputs;
  for (size_t position = 0; position < arguments.size(); ++position) {
    if (arguments[position]->formula.is_input()) {
      inputs_.push_back(position);
    } else {
      outputs_.push_back({position, std::nullopt});
      outputs.push_back(arguments[position]);
    }
  }
  constant_shapes_ = constant_shapes_of(outputs);
  for (const InPlace& update : options.in_place) {
    const auto is_output = [&](const Output& output) { return arguments[output.position].same_as(update.output); };
    const auto is_input = [&](size_t position) { return arguments[position].same_as(update.input); };
    std::ranges::find_if(outputs_, is_output)->updated_input =
        std::ranges::find_if(inputs_, is_input) - inputs_.begin();
  }
}

Array KernelObject::argument_at(size_t position, nb::handle value) const {
  if (position >= arguments.size() || !is_plain_number(value)) return borrow_array(value);
  const nb::object name = to_python(arguments[position].dtype()).attr("value");
  return array_from(nb::module_::import_("numpy").attr("asarray")(value, name)).as_read_only();
}

nb::object KernelObject::make_outputs(const nb::args& inputs, std::vector<Array>& arrays) const {
  Shapes found;
  if (!constant_shapes_) {
    found.reserve(inputs_.size());
    for (const size_t position : inputs_) found.push_back(arrays[position].shape());
    found = kernel.output_shapes(found, {});
  }
  const Shapes& shapes = constant_shapes_ ? *constant_shapes_ : found;
  nb::handle example;
  for (const nb::handle input : inputs) {
    if (!example.is_valid() && !is_plain_number(input)) example = input;
  }
  const auto make = [&](size_t k) {
    const auto& [position, updated] = outputs_[k];
    nb::object output = updated && arrays[inputs_[*updated]].shape() == shapes[k]
                            ? nb::object(inputs[*updated])
                            : empty_like(example, shapes[k], arguments[position].dtype());
    arrays[position] = borrow_array(output);
    return output;
  };
  if (outputs_.size() == 1) return make(0);
  nb::list outputs;
  for (size_t k = 0; k < outputs_.size(); ++k) outputs.append(make(k));
  return nb::tuple(outputs);
}

// It passes no Location, since finding the line takes time. An Error gets it on its way to Python.
nb::object KernelObject::call(const nb::args& given) const {
  const bool makes_outputs = given.size() == inputs_.size();
  std::vector<Array> arrays(makes_outputs ? arguments.size() : given.size());
  for (size_t k = 0; k < given.size(); ++k) {
    const size_t position = makes_outputs ? inputs_[k] : k;
    arrays[position] = argument_at(position, given[k]);
  }
  nb::object outputs = makes_outputs ? make_outputs(given, arrays) : nb::none();
  const nb::gil_scoped_release released;
  kernel.run(arrays, {});
  return outputs;
}

}  // namespace taut::python
