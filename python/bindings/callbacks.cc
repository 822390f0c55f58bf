#include "python/bindings/callbacks.h"

#include "python/bindings/arrays.h"

namespace taut::python {
namespace {

nb::object for_python(const Array& array, bool is_input) { return as_numpy(is_input ? array.as_read_only() : array); }

nb::object for_python(const BufferWindow& window, bool is_input) {
  return for_python(Array::wrap_strided(window.data, {window.extents.begin(), window.extents.end()},
                                        {window.strides.begin(), window.strides.end()}, window.dtype),
                    is_input);
}

nb::object for_python(const TensorWindow& window, bool is_input) {
  return nb::make_tuple(for_python(window.array, is_input), nb::tuple(nb::cast(window.origin)));
}

// `caller` is a function of taut._arrays.
template <class Operands>
void call_on_numpy(const char* caller, nb::handle function, const Operands& inputs, const Operands& outputs) {
  const nb::gil_scoped_acquire gil;
  if (!gil.is_valid()) throw Error("Python is shutting down");
  try {
    nb::list sources, results;
    for (const auto& input : inputs) sources.append(for_python(input, true));
    for (const auto& output : outputs) results.append(for_python(output, false));
    nb::module_::import_("taut._arrays").attr(caller)(function, sources, results);
  } catch (const nb::python_error& error) {
    // A kernel keeps only the text of a failure, so Ctrl-C must come again.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    throw Error(error.what());
  }
}

}  // namespace

nb::object call_on_indices(nb::handle function, const Tuple& indices) try {
  return function(*nb::cast(indices));
} catch (const nb::python_error& error) {
  const bool has_started = error.traceback().is_valid();
  if (has_started || !error.matches(PyExc_TypeError)) throw;
  throw Error(here(), "the function does not take " + std::to_string(indices.size()) + " indices",
              string_from(nb::str(error.value())), "take one Expr per axis, or *indices");
}

void NumpyFunction::operator()(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const {
  call_on_numpy(takes_views ? "call_on_views" : "call_on_copies", function.get(), inputs, outputs);
}

void NumpyFunction::operator()(const std::vector<BufferWindow>& inputs, const BufferWindow& output) const {
  call_on_numpy("call_on_tile", function.get(), inputs, std::vector{output});
}

void NumpyFunction::operator()(const std::vector<TensorWindow>& inputs,
                               const std::vector<TensorWindow>& outputs) const {
  call_on_numpy("call_on_windows", function.get(), inputs, outputs);
}

}  // namespace taut::python
