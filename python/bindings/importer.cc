#include "python/bindings/bindings.h"
void taut::python::bind_importer(nb::module_&) {}
