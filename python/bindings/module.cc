// The module taut._core, which python/taut/ gives its public names.
#include "python/bindings/bindings.h"

nanobind::str taut::python::repr_of_fields(nb::handle self) {
  nb::list fields;
  for (const nb::handle item : self.type().attr("__dict__").attr("items")()) {
    if (!nb::isinstance(item[1], reinterpret_cast<PyObject*>(&PyProperty_Type))) continue;
    fields.append(nb::str("{}={!r}").format(item[0], nb::getattr(self, item[0])));
  }
  return nb::str("{}({})").format(self.type().attr("__name__"), nb::str(", ").attr("join")(fields));
}

NB_MODULE(_core, m) {  // NOLINT(performance-unnecessary-value-param)
  using namespace taut::python;
  // A tensor may hold a Python function, and with it the globals that hold the tensor. That is no fault at exit.
  nb::set_leak_warnings(false);
  bind_errors(m);
  bind_arrays(m);
  bind_expressions(m);
  bind_tensors(m);
  bind_operators(m);
  bind_accelerators(m);
  bind_gpus(m);
  bind_schedules(m);
  bind_bounds(m);
  bind_boxes(m);
  bind_kernels(m);
  bind_graphs(m);
  bind_importer(m);
  bind_tuning(m);
  bind_pickling(m);
}
