// How values pass between Python and the C++ API. With these, most functions are bound as they are declared.
//
//   C++                       Python
//   Expr, Operand             an Expr or a number; None if it is null
//   Shape                     a sequence of those, or a single one
//   DType                     whatever taut.DType(x) takes
//   Array                     a taut.Array, a NumPy array, or anything with DLPack
//   std::function             a callable
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <taut/ops.h>
#include <taut/scan.h>

#include <algorithm>
#include <utility>

namespace taut::python {

namespace nb = nanobind;
using namespace nb::literals;

// The line of Python that has called, passing over those of this package.
Location here();

// What the classes Expr, Axis and Array hold. The C++ types themselves convert from more than these.
struct ExprObject {
  Expr expr;
};
struct AxisObject : ExprObject {};
struct ArrayObject {
  Array array;
};

// These throw if the object is no such thing. None of them copies an array's elements.
std::string string_from(nb::handle text);
Expr expr_from(nb::handle value);
DType dtype_from(nb::handle type);
Device device_from(nb::handle device);
Array array_from(nb::handle values);

bool is_number(nb::handle value);
nb::object to_python(const std::string& text);
nb::object to_python(DType type);
nb::object to_python(Device device);

// A reference that any thread may copy and drop, with or without the GIL.
std::shared_ptr<PyObject> shared_reference(nb::handle object);

[[noreturn]] void refuse_result(nb::handle result, nb::handle function);

// What a user's function has returned, as a T.
template <class T>
T result_as(nb::handle result, nb::handle function) {
  T value;
  if (!nb::try_cast(result, value)) refuse_result(result, function);
  return value;
}

// A Python function inside a std::function.
template <class Result, class... Parameters>
struct Callback {
  std::shared_ptr<PyObject> function;

  Result operator()(Parameters... arguments) const {
    const nb::gil_scoped_acquire gil;
    const nb::object result = nb::handle(function.get())(nb::cast(arguments, nb::rv_policy::copy)...);
    if constexpr (std::is_same_v<Result, bool>) {
      return static_cast<bool>(nb::bool_(nb::handle(result)));
    } else if constexpr (!std::is_void_v<Result>) {
      return result_as<Result>(result, function.get());
    }
  }
};

// A caster for T, from a Rule that says what it `accepts`, and how to `read` and `write` it. What `read` throws reaches
// the user, so a value that is nearly right gets its own cause and not a list of signatures.
template <class T, class Rule>
struct Caster {  // NOLINT(bugprone-crtp-constructor-accessibility)
  using Value = T;
  template <class>
  using Cast = T;

  bool from_python(nb::handle given, uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    source = nb::borrow(given);
    return Rule::accepts(given);
  }
  // The casters of lists and the like ask this first, since they cannot throw.
  template <class>
  bool can_cast() const noexcept try {
    value = Rule::read(source);
    return true;
  } catch (const std::exception&) {
    return false;
  }
  explicit operator T() { return value ? std::move(*value) : T(Rule::read(source)); }

  static nb::handle from_cpp(const T& given, nb::rv_policy /*policy*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    return Rule::write(given).release();
  }

  nb::object source;
  mutable std::optional<T> value;
};

inline bool is_expr(nb::handle value) { return nb::isinstance<ExprObject>(value) || is_number(value); }

}  // namespace taut::python

namespace nanobind::detail {

namespace py = taut::python;

// Bytes that are not UTF-8, as a model's names may have, come and go as Python's file names do.
template <>
struct type_caster<std::string> : py::Caster<std::string, type_caster<std::string>> {
  static constexpr auto Name = const_name("str");
  static bool accepts(handle value) { return isinstance<str>(value); }
  static std::string read(handle value) { return py::string_from(value); }
  static object write(const std::string& value) { return py::to_python(value); }
};

template <>
struct type_caster<std::string_view> : type_caster<std::string> {
  using Value = std::string_view;
  template <class>
  using Cast = std::string_view;
  explicit operator std::string_view() { return value.emplace(read(source)); }
};

template <>
struct type_caster<taut::Name> : py::Caster<taut::Name, type_caster<taut::Name>> {
  static constexpr auto Name = const_name("str");
  static bool accepts(handle value) { return isinstance<str>(value); }
  static taut::Name read(handle value) { return py::string_from(value); }
};

template <>
struct type_caster<taut::DType> : py::Caster<taut::DType, type_caster<taut::DType>> {
  static constexpr auto Name = io_name("taut._dtype.DTypeLike", "taut._dtype.DType");
  static bool accepts(handle value) { return !value.is_none(); }
  static taut::DType read(handle value) { return py::dtype_from(value); }
  static object write(taut::DType value) { return py::to_python(value); }
};

template <>
struct type_caster<taut::Device> : py::Caster<taut::Device, type_caster<taut::Device>> {
  static constexpr auto Name = io_name("taut._device.Device | str", "taut._device.Device");
  static bool accepts(handle value) { return !value.is_none(); }
  static taut::Device read(handle value) { return py::device_from(value); }
  static object write(taut::Device value) { return py::to_python(value); }
};

template <>
struct type_caster<taut::Expr> : py::Caster<taut::Expr, type_caster<taut::Expr>> {
  static constexpr auto Name = io_name("taut._core.Expr | float", "taut._core.Expr");
  static bool accepts(handle value) { return value.is_none() || py::is_expr(value); }
  static taut::Expr read(handle value) { return value.is_none() ? taut::Expr() : py::expr_from(value); }
  static object write(const taut::Expr& value) { return value.defined() ? cast(py::ExprObject{value}) : none(); }
};

template <>
struct type_caster<taut::Operand> : py::Caster<taut::Operand, type_caster<taut::Operand>> {
  static constexpr auto Name = const_name("taut._core.Expr | float");
  static bool accepts(handle value) { return py::is_expr(value); }
  static taut::Operand read(handle value) { return {py::expr_from(value), py::here()}; }
};

template <>
struct type_caster<taut::Axis> : py::Caster<taut::Axis, type_caster<taut::Axis>> {
  static constexpr auto Name = const_name("taut._core.Axis");
  static bool accepts(handle value) { return isinstance<py::AxisObject>(value); }
  static taut::Axis read(handle value) { return taut::Axis(py::expr_from(value).shared()); }
  static object write(const taut::Axis& value) { return cast(py::AxisObject{{value}}); }
};

template <>
struct type_caster<taut::Shape> : py::Caster<taut::Shape, type_caster<taut::Shape>> {
  static constexpr auto Name =
      io_name("collections.abc.Sequence[taut._core.Expr | int] | taut._core.Expr | int", "tuple[taut._core.Expr, ...]");
  static bool accepts(handle value) { return py::is_expr(value) || (PySequence_Check(value.ptr()) != 0); }
  static taut::Shape read(handle value) {
    if (py::is_expr(value)) return {py::expr_from(value)};
    taut::Shape shape;
    for (const handle extent : value) shape.extents.push_back(type_caster<taut::Expr>::read(extent));
    return shape;
  }
  static object write(const taut::Shape& value) { return nanobind::tuple(cast(value.extents)); }
};

template <>
struct type_caster<taut::Array> : py::Caster<taut::Array, type_caster<taut::Array>> {
  static constexpr auto Name = io_name("typing.Any", "taut._core.Array");
  static bool accepts(handle value) { return !value.is_none(); }
  static taut::Array read(handle value) { return py::array_from(value); }
  static object write(const taut::Array& value) { return value.defined() ? cast(py::ArrayObject{value}) : none(); }
};

template <>
struct type_caster<taut::op::Input> : py::Caster<taut::op::Input, type_caster<taut::op::Input>> {
  static constexpr auto Name = const_name("taut._core.Tensor | taut._core.Expr | float");
  static bool accepts(handle value) { return isinstance<taut::Tensor>(value) || py::is_expr(value); }
  static taut::op::Input read(handle value) {
    if (isinstance<taut::Tensor>(value)) return cast<taut::Tensor>(value);
    return py::expr_from(value);
  }
  static object write(const taut::op::Input& value) {
    return value.tensor.defined() ? cast(value.tensor) : cast(value.scalar);
  }
};

template <>
struct type_caster<taut::Tensors> : py::Caster<taut::Tensors, type_caster<taut::Tensors>> {
  static constexpr auto Name = const_name("taut._core.Tensor | collections.abc.Sequence[taut._core.Tensor]");
  static bool accepts(handle value) {
    return isinstance<taut::Tensor>(value) || isinstance<std::vector<taut::Tensor>>(value);
  }
  static taut::Tensors read(handle value) {
    if (isinstance<taut::Tensor>(value)) return cast<taut::Tensor>(value);
    return cast<std::vector<taut::Tensor>>(value);
  }
  static object write(const taut::Tensors& value) { return cast(value.all); }
};

template <class Result, class... Parameters>
struct type_caster<std::function<Result(Parameters...)>>
    : py::Caster<std::function<Result(Parameters...)>, type_caster<std::function<Result(Parameters...)>>> {
  using Function = std::function<Result(Parameters...)>;
  static constexpr auto Name = const_name("collections.abc.Callable[..., ") +
                               make_caster<std::conditional_t<std::is_void_v<Result>, object, Result>>::Name +
                               const_name("]");
  static bool accepts(handle value) { return value.is_none() || PyCallable_Check(value.ptr()) != 0; }
  static Function read(handle value) {
    return value.is_none() ? Function() : py::Callback<Result, Parameters...>{py::shared_reference(value)};
  }
  static object write(const Function& value) {
    const auto* callback = value.template target<py::Callback<Result, Parameters...>>();
    return callback != nullptr ? borrow(callback->function.get()) : none();
  }
};

}  // namespace nanobind::detail
