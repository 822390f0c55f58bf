// Places in Python programs, and the errors that quote them.
#include "python/bindings/bindings.h"

namespace taut::python {
namespace {

thread_local std::vector<Location> entered_places;

// `DType(x)` comes to this package through the module `enum`.
bool is_of_this_package(nb::handle frame) {
  const nb::object name = frame.attr("f_globals").attr("get")("__name__");
  return nb::isinstance<nb::str>(name) && (string_from(name).starts_with("taut.") || string_from(name) == "enum");
}

// A line of C++ here is Taut's own, so the Python that has called takes its place.
void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const Location place = error.place().is_known() && !error.place().is_cpp() ? error.place() : here();
    const bool is_internal = dynamic_cast<const InternalError*>(&error) != nullptr;
    const nb::object type = nb::module_::import_("taut._errors").attr(is_internal ? "InternalError" : "Error");
    PyErr_SetObject(type.ptr(), type(error.cause(), error.state(), error.hint(), place).ptr());
  }
}

}  // namespace

Location here() {
  if (!entered_places.empty()) return entered_places.back();
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  if (!frame.is_valid()) return {};
  while (!frame.is_none() && is_of_this_package(frame)) frame = frame.attr("f_back");
  if (frame.is_none()) return {};
  const int line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
  return Location::in_file(string_from(frame.attr("f_code").attr("co_filename")), std::max(line, 0));
}

void bind_errors(nb::module_& m) {
  nb::register_exception_translator(raise_in_python);
  nb::class_<Location>(m, "Location",
                       "The place that an Error quotes. Inside `with place:`, it stands for the caller's line.")
      .def_static("current", here, "The line of Python that calls it.")
      .def_static("in_file", Location::in_file, "file"_a, "line"_a, "A line of any file.")
      .def_static("named", Location::named, "name"_a, "A place that has no line, such as a model's node.")
      .def(
          "file_name", [](Location self) { return std::string(self.file_name()); }, "The file, or the place's name.")
      .def("line", &Location::line, "The line, or 0 for a named place.")
      .def("is_known", &Location::is_known, "Whether it names a place.")
      .def("text", &Location::text, "\"file:line\", the name of a named place, or nothing.")
      .def("__str__", &Location::text)
      .def("__repr__", [](Location self) { return "<taut.Location " + self.text() + ">"; })
      .def("__enter__", [](Location self) { entered_places.push_back(self); })
      .def("__exit__",
           [](Location /*self*/, const nb::args& /*exception*/) {
             if (!entered_places.empty()) entered_places.pop_back();
           })
      .def("__getstate__", [](Location self) { return std::pair(std::string(self.file_name()), self.line()); })
      .def("__setstate__", [](Location* self, const std::pair<std::string, uint32_t>& state) {
        new (self) Location(state.first.empty() ? Location() : Location::in_file(state.first, state.second));
      });
}

}  // namespace taut::python
