#include "python/bindings/callbacks.h"

#include "python/bindings/arrays.h"

namespace taut::python {

nb::object call_on_indices(nb::handle function, const Tuple& indices) try {
  return function(*nb::cast(indices));
} catch (const nb::python_error& error) {
  const bool has_started = error.traceback().is_valid();
  if (has_started || !error.matches(PyExc_TypeError)) throw;
  throw Error(here(), "the function does not take " + std::to_string(indices.size()) + " indices",
              string_from(nb::str(error.value())), "take one Expr per axis, or *indices");
}

namespace {

Array array_of(const BufferWindow& window) {
  return Array::wrap_strided(window.data, {window.extents.begin(), window.extents.end()},
                             {window.strides.begin(), window.strides.end()}, window.dtype);
}

// `caller` is a function of taut._arrays.
void call_on_numpy(const char* caller, nb::handle function, const std::vector<Array>& inputs,
                   const std::vector<Array>& outputs) {
  const nb::gil_scoped_acquire gil;
  if (!gil.is_valid()) throw Error("Python is shutting down");
  nb::list sources, results;
  for (const Array& input : inputs) sources.append(as_numpy(input.as_read_only()));
  for (const Array& output : outputs) results.append(as_numpy(output));
  try {
    nb::module_::import_("taut._arrays").attr(caller)(function, sources, results);
  } catch (const nb::python_error& error) {
    // A kernel keeps only the text of a failure, so Ctrl-C must come again.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    throw Error(error.what());
  }
}

}  // namespace

void NumpyFunction::operator()(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const {
  call_on_numpy(takes_views ? "call_on_views" : "call_on_copies", function.get(), inputs, outputs);
}

void TileFunction::operator()(const std::vector<BufferWindow>& inputs, const BufferWindow& output) const {
  std::vector<Array> sources;
  for (const BufferWindow& input : inputs) sources.push_back(array_of(input));
  call_on_numpy("call_on_tile", function.get(), sources, {array_of(output)});
}

}  // namespace taut::python
