// The functions that define tensors, and those that tell how one was made.
#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>
#include <taut/operator.h>
#include <taut/recur.h>

#include "python/bindings/bindings.h"
#include "python/bindings/callbacks.h"

namespace taut::python {
namespace {

Expr element_at(const Tensor& tensor, const nb::tuple& indices) {
  Tuple exprs;
  for (const nb::handle index : indices) exprs.push_back(expr_from(index));
  return tensor(exprs, here());
}

void bind_tensor(nb::module_& m) {
  nb::class_<Tensor> tensor(m, "Tensor", "An input, or the immutable definition of an array. `a[i, j]` reads it.");
  compare_by_identity(tensor);
  tensor.def(
            "shape", [](const Tensor& self) { return Shape(self.shape()); }, "The extents, each an i64.")
      .def("rank", &Tensor::rank, "The number of axes.")
      .def("dtype", &Tensor::dtype, "The type of the elements.")
      .def("name", &Tensor::name, "As loops and errors print it.")
      .def("axis", located(&Tensor::axis), "d"_a,
           "An axis of its definition, which is a loop that a Stage starts with.")
      .def("reduce_axis", located(&Tensor::reduce_axis), "d"_a, "Likewise an axis that it reduces over.")
      .def("result", &Tensor::result, "Its place among the tensors that were defined together.")
      .def(
          "__getitem__",
          [](const Tensor& self, nb::handle key) {
            const bool is_several = nb::isinstance<nb::tuple>(key) || nb::isinstance<nb::list>(key);
            return element_at(self, is_several ? nb::tuple(key) : nb::make_tuple(key));
          },
          nb::sig("def __getitem__(self, indices: Expr | int | collections.abc.Sequence[Expr | int], /) -> Expr"))
      .def("__repr__", [](const Tensor& self) { return "<taut.Tensor " + describe(self) + ">"; });
  tensor.attr("__iter__") = nb::none();  // Python would otherwise read elements without end.
}

Tensor scatter_with(const Tensor& base, const Shape& domain, const nb::callable& update, const Name& name,
                    const ScatterOptions& options, Location where) {
  const auto write = [&](const Tuple& point) {
    const auto [indices, value] = result_as<std::pair<Tuple, Expr>>(call_on_indices(update, point), update);
    return Update{indices, value};
  };
  return scatter(base, domain, write, options, name, where);
}

std::vector<Tensor> windowed_with(const Shape& shape, const std::vector<DType>& types,
                                  const std::vector<Tensor>& inputs, const nb::callable& needs,
                                  const nb::callable& function, const Name& name) {
  const auto ranges_at = [&](const Tuple& indices) {
    InputRanges all;
    for (const auto& ranges :
         result_as<std::vector<std::vector<std::pair<Expr, Expr>>>>(call_on_indices(needs, indices), needs)) {
      all.emplace_back();
      for (const auto& [begin, end] : ranges) all.back().push_back({begin, end});
    }
    return all;
  };
  return windowed_stage(shape, types, inputs, ranges_at, NumpyFunction{shared_reference(function)}, name, here());
}

void bind_definitions(nb::module_& m) {
  m.def("placeholder", located(placeholder), "shape"_a, "dtype"_a, "name"_a = "",
        "An input. The shape () is a scalar.");
  m.def("constant", located(constant), "values"_a, "name"_a = "",
        "A tensor with a copy of an array's values built in.");
  m.def(
      "compute",
      [](const Shape& shape, const nb::callable& element, const Name& name) {
        return compute(shape, index_function<Expr>(element), name, here());
      },
      "shape"_a, "element"_a, "name"_a = "", "A tensor defined per element. `element` takes one Expr per axis.");
  m.def(
      "compute_tuple",
      [](const Shape& shape, const nb::callable& elements, const Name& name) {
        return compute_tuple(shape, index_function<Tuple>(elements), name, here());
      },
      "shape"_a, "elements"_a, "name"_a = "", "Several tensors of one shape, computed together as one stage.");

  keywords<ScatterOptions>(Option{"combine", &ScatterOptions::combine}, Option{"algebra", &ScatterOptions::algebra})
      .def(m, "scatter", scatter_with, "base"_a, "domain"_a, "update"_a, "name"_a = "",
           "`base` after one Update for each point of `domain`. `combine(present, value)` gives the new element.");

  const auto scans =
      keywords<ScanOptions>(Option{"reverse", &ScanOptions::reverse}, Option{"exclusive", &ScanOptions::exclusive},
                            Option{"initial", &ScanOptions::initial});
  scans.def(
      m, "scan",
      +[](const Shape& shape, int64_t axis, const Reducer& reducer, const nb::callable& value, const Name& name,
          const ScanOptions& options) {
        return scan(shape, axis, reducer, index_function<Expr>(value), options, name, here());
      },
      "shape"_a, "axis"_a, "reducer"_a, "value"_a, "name"_a = "",
      "Element t along `axis` is the reducer's result for the values 0 to t.");
  scans.def(
      m, "scan_tuple",
      +[](const Shape& shape, int64_t axis, const Reducer& reducer, const nb::callable& values, const Name& name,
          const ScanOptions& options) {
        return scan_tuple(shape, axis, reducer, index_function<Tuple>(values), options, name, here());
      },
      "shape"_a, "axis"_a, "reducer"_a, "values"_a, "name"_a = "", "A scan with a reducer of tuples.");

  keywords<RecurOptions>(Option{"keep_rounds", &RecurOptions::keep_rounds}, Option{"until", &RecurOptions::until})
      .def(
          m, "recur",
          +[](const Operand& steps, const Tensors& initial, const RoundFunction& body, const Name& name,
              const RecurOptions& options) { return recur(steps, initial, body, options, name, here()); },
          "steps"_a, "initial"_a, "body"_a, "name"_a = "",
          "The states after `steps` rounds. `body(t, state)` takes a list of the states, and gives the next ones.\n\n"
          "`keep_rounds` adds a result for each, with its value in every round. `until(state)` stops the rounds "
          "early,\n"
          "and adds their number as the last result.");

  m.def(
      "windowed_stage", windowed_with, "shape"_a, "dtypes"_a, "inputs"_a, "needs"_a, "function"_a, "name"_a = "",
      "Like `extern_stage`, but `function(inputs, outputs)` gets TensorWindows, of only the boxes that are needed.\n\n"
      "`needs(*indices)` gives what one element depends on: for each input, an IndexRange for each axis.");
  keywords<ExternOptions>(Option{"takes_views", &ExternOptions::takes_views})
      .def(
          m, "extern_stage",
          +[](const Shape& shape, const std::vector<DType>& types, const std::vector<Tensor>& inputs,
              const nb::callable& function, const Name& name, ExternOptions options) {
            const NumpyFunction on_numpy{shared_reference(function), std::exchange(options.takes_views, true)};
            return extern_stage(shape, types, inputs, options, on_numpy, name, here());
          },
          "shape"_a, "dtypes"_a, "inputs"_a, "function"_a, "name"_a = "",
          "Tensors of one shape, one per type, that `function(inputs, outputs)` fills. It gets lists of NumPy "
          "arrays.\n\n"
          "They are dense copies. With `takes_views` they are the kernel's memory, valid during the call only.");
}

// The body gives one tensor or several, and so does the operator.
nb::object operator_from(const std::string& name, const std::vector<Tensor>& inputs, const Attributes& attributes,
                         const nb::callable& body) {
  bool is_single = false;
  const auto results = [&] {
    const nb::object result = body();
    is_single = nb::isinstance<Tensor>(result);
    return result_as<Tensors>(result, body).all;
  };
  const std::vector<Tensor> defined = define_operator(name, inputs, attributes, std::function(results), here());
  return is_single ? nb::cast(defined[0]) : nb::cast(defined);
}

void bind_operations(nb::module_& m) {
  nb::class_<Operation>(m, "Operation", "How a tensor was made.")
      .def_ro("name", &Operation::name,
              "The operator, such as \"add\", or else \"placeholder\", \"compute\" or the like.")
      .def_prop_ro(
          "inputs", [](const Operation& self) { return self.inputs; }, "The tensors that it was given.")
      .def_ro("attributes", &Operation::attributes, "Its settings. What is symbolic is text.")
      .def_ro("result", &Operation::result, "Which of the operator's results the tensor is.")
      .def("__repr__", repr_of_fields);
  m.def("operation_of", operation_of, "tensor"_a, "The operator that gave a tensor.");
  m.def("attribute_exprs", located(attribute_exprs), "tensor"_a, "name"_a,
        "A numeric attribute of that operator as expressions, so that a symbolic size can be used.");
  m.def("stages_of", stages_of, "tensor"_a, "The stages between a tensor's inputs and itself, producers first.");
  m.def("values_of", values_of, "tensor"_a, nb::sig("def values_of(tensor: Tensor) -> Array | None"),
        "A copy of the values of a tensor that `constant` made, or else None.");
  m.def("define_operator", operator_from, "name"_a, "inputs"_a, "attributes"_a, "body"_a,
        nb::sig("def define_operator(name: str, inputs: collections.abc.Sequence[Tensor], attributes: "
                "collections.abc.Mapping[str, object], body: collections.abc.Callable[[], object]) -> typing.Any"),
        "Calls `body` once, and makes all that it defines one operator. It gives a tensor or a list, as `body` does.");
}

}  // namespace

std::string describe(const Tensor& tensor) {
  std::string extents;
  for (const Expr& extent : tensor.shape()) extents += (extents.empty() ? "" : ", ") + printed(extent);
  return tensor.name() + ": " + printed(tensor.dtype()) + "(" + extents + ")";
}

void bind_tensors(nb::module_& m) {
  bind_tensor(m);
  bind_definitions(m);
  bind_operations(m);
}

}  // namespace taut::python
