#include "python/bindings/conversions.h"

#include <array>

namespace taut::python {
namespace {

constexpr size_t dtype_count = [] {
  size_t count = 0;
  while (!detail::type_traits(static_cast<DType>(count)).name.empty()) ++count;
  return count;
}();

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

// The members of taut.DType, by their numbers in C++. The class keeps them alive.
std::array<nb::handle, dtype_count>& dtype_members() {
  static std::array<nb::handle, dtype_count> members;
  if (members.back().is_valid()) return members;
  const nb::object type = nb::module_::import_("taut._dtype").attr("DType");
  for (size_t k = 0; k < dtype_count; ++k) {
    members[k] = type.attr(std::string(detail::type_traits(static_cast<DType>(k)).name).c_str());
  }
  return members;
}

// 'b', 'i', 'u' or 'f' for one of NumPy's scalars, and otherwise 0. It does not import NumPy.
char numpy_kind(nb::handle value) {
  const nb::object numpy = nb::steal(PyImport_GetModule(nb::str("numpy").ptr()));
  if (!numpy.is_valid() || !nb::hasattr(numpy, "generic") || !nb::isinstance(value, numpy.attr("generic"))) return 0;
  const char kind = nb::str(value.attr("dtype").attr("kind")).c_str()[0];
  return std::string_view("biuf").find(kind) == std::string_view::npos ? '\0' : kind;
}

Expr integer_from(const nb::int_& value) {
  if (int64_t small = 0; nb::try_cast(value, small)) return small;
  if (uint64_t large = 0; nb::try_cast(value, large)) return large;
  throw Error(here(), "the number " + string_from(nb::repr(value)) + " does not fit in 64 bits", "",
              "write it as a float");
}

}  // namespace

std::string string_from(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

nb::object to_python(const std::string& text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

DType dtype_from(nb::handle type) {
  const auto& members = dtype_members();
  const nb::object member = members[0].type()(type);
  const auto is_it = [&](nb::handle other) { return other.is(member); };
  return static_cast<DType>(std::ranges::find_if(members, is_it) - members.begin());
}

nb::object to_python(DType type) { return nb::borrow(dtype_members().at(static_cast<size_t>(type))); }

bool is_number(nb::handle value) {
  return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) || numpy_kind(value) != 0;
}

Expr expr_from(nb::handle value) {
  if (nb::isinstance<ExprObject>(value)) return nb::cast<const ExprObject&>(value).expr;
  if (PyBool_Check(value.ptr())) return value.is(Py_True);
  if (PyLong_Check(value.ptr())) return integer_from(nb::int_(value));
  if (PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  switch (numpy_kind(value)) {
    case 0: break;
    case 'f':
      return nb::cast<int>(value.attr("itemsize")) <= 4 ? Expr(nb::cast<float>(value)) : nb::cast<double>(value);
    default: return expr_from(value.attr("item")());
  }
  const char* hint = nb::isinstance<Tensor>(value) ? "read an element, as in a[i, j], or use taut.op on whole tensors"
                     : PySlice_Check(value.ptr())  ? "take parts of a tensor with taut.op.slice"
                                                   : "";
  throw Error(here(), "an Expr or a number is needed, not " + string_from(nb::repr(value)), "", hint);
}

std::shared_ptr<PyObject> shared_reference(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            if (gil.is_valid()) Py_DECREF(held);
          }};
}

void refuse_result(nb::handle result, nb::handle function) {
  const nb::object name = nb::getattr(function, "__qualname__", nb::repr(function));
  throw Error(here(), "the function " + string_from(name) + " cannot return " + string_from(nb::repr(result)), "",
              "see the help of the function that it was given to");
}

}  // namespace taut::python
