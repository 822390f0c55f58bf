// The parts of the module taut._core, and the two rules by which a C++ function becomes a Python one:
//
//   Tensor conv(const Tensor& x, const Tensor& weights, const ConvOptions& options, Location where)
//   def    conv(x, weights, *, strides=[], ..., groups=1)
//
// The Location is the caller's line, and the fields of an options struct are keyword arguments.
#pragma once

#include <sstream>
#include <tuple>

#include "python/bindings/conversions.h"

namespace taut::python {

void bind_errors(nb::module_& m);
void bind_arrays(nb::module_& m);
void bind_expressions(nb::module_& m);
void bind_tensors(nb::module_& m);
void bind_image_operators(nb::module_& m);
void bind_operators(nb::module_& m);
void bind_accelerators(nb::module_& m);
void bind_gpus(nb::module_& m);
void bind_schedules(nb::module_& m);
void bind_bounds(nb::module_& m);
void bind_kernels(nb::module_& m);
void bind_boxes(nb::module_& m);
void bind_tuning(nb::module_& m);
void bind_graphs(nb::module_& m);
void bind_importer(nb::module_& m);
void bind_pickling(nb::module_& m);

// The parameters of a function, as a tuple. A method's object comes first.
template <class Result, class... Parameters>
std::tuple<Parameters...> parameters_of(Result (*)(Parameters...));
template <class Result, class Self, class... Parameters>
std::tuple<Self&, Parameters...> parameters_of(Result (Self::*)(Parameters...));
template <class Result, class Self, class... Parameters>
std::tuple<const Self&, Parameters...> parameters_of(Result (Self::*)(Parameters...) const);

template <class Function>
using ParametersOf = decltype(parameters_of(std::declval<Function>()));

// The function without its last parameter, which is a Location.
template <class Function>
auto located(Function function) {
  using All = ParametersOf<Function>;
  return [=]<size_t... I>(std::index_sequence<I...>) {
    return [=](std::tuple_element_t<I, All>... given) { return std::invoke(function, given..., here()); };
  }(std::make_index_sequence<std::tuple_size_v<All> - 1>());
}

// One field of an options struct: a pointer to a member, or a function that gives a reference to the field.
template <class Field>
struct Option {
  const char* name;
  Field field;
};

// The fields of an options struct as keyword arguments, with the struct's own defaults.
template <class Options, class... Fields>
struct Keywords {
  std::tuple<Option<Fields>...> options;

  // As nanobind's `def`, for a function whose parameters end with the struct, and maybe a Location.
  template <class Scope, class Function, class... Extra>
  void def(Scope& scope, const char* name, Function function, const Extra&... extra) const {
    constexpr size_t leading = std::tuple_size_v<ParametersOf<Function>> - (is_located<Function> ? 2 : 1);
    const auto add = [&](const auto&... option) {
      scope.def(name, adapted(function, std::make_index_sequence<leading>(), option.field...), extra..., nb::kw_only(),
                keyword(option)...);
    };
    std::apply(add, options);
  }

 private:
  template <class Field>
  using Type = std::remove_cvref_t<std::invoke_result_t<Field, Options&>>;

  template <class Function, class All = ParametersOf<Function>>
  static constexpr bool is_located = std::is_same_v<std::tuple_element_t<std::tuple_size_v<All> - 1, All>, Location>;

  template <class Function, size_t... I>
  static auto adapted(Function function, std::index_sequence<I...> /*leading*/, Fields... fields) {
    return [function, fields...](std::tuple_element_t<I, ParametersOf<Function>>... given, Type<Fields>... values) {
      Options chosen;
      ((std::invoke(fields, chosen) = std::move(values)), ...);
      if constexpr (is_located<Function>) {
        return std::invoke(function, given..., chosen, here());
      } else {
        return std::invoke(function, given..., chosen);
      }
    };
  }

  // A null Expr, function or optional is None, and a parameter must be told to take that.
  template <class Field>
  static auto keyword(const Option<Field>& option) {
    using T = Type<Field>;
    if constexpr (std::is_same_v<T, Expr> || std::is_constructible_v<T, std::nullopt_t> ||
                  requires(T function) { function.target_type(); }) {
      return nb::arg(option.name) = nb::none();
    } else {
      Options defaults;
      return nb::arg(option.name) = nb::cast(std::invoke(option.field, defaults));
    }
  }
};

template <class Options, class... Fields>
Keywords<Options, Fields...> keywords(Option<Fields>... options) {
  return {{options...}};
}

// A row in a table of functions that have one signature.
template <class Function>
struct Named {
  const char* name;
  Function function;
  const char* doc;
};

// What `operator<<` prints.
template <class T>
std::string printed(const T& value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

// Makes == and hash agree with `same_as`, which compares identities.
template <class T, class... Bases>
void compare_by_identity(nb::class_<T, Bases...>& type) {
  const auto same_as = [](const T& a, const T& b) { return a.same_as(b); };
  type.def("same_as", same_as, "other"_a, "Whether both name the same thing. So does ==.");
  type.def("__eq__", same_as, nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"));
  type.def("__hash__", [](const T& self) { return self.hash(); });
}

// A `__repr__` that lists the properties: Caches(line_bytes=64, ...).
nb::str repr_of_fields(nb::handle self);

// A tuple, as shapes are in NumPy.
using Extents = nb::typed<nb::tuple, int64_t, nb::ellipsis>;
inline Extents as_tuple(const std::vector<int64_t>& extents) { return nb::tuple(nb::cast(extents)); }

// "x: f32(n, 64)"
std::string describe(const Tensor& tensor);

}  // namespace taut::python
