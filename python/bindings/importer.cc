// ONNX models: taut.importer.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <taut/session.h>

#include "onnx/node.h"
#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"

namespace taut::python {
namespace {

// Python may keep a node after its converter has returned, when what it refers to is gone.
struct NodeObject {
  std::shared_ptr<importer::Node> node;

  const importer::Node& get() const {
    if (!node->defined()) throw Error("the node is used after its converter has returned");
    return *node;
  }
};

// A taut.Error that the function raises refuses the node, and is listed with the model's other faults.
struct ConverterFunction {
  std::shared_ptr<PyObject> function;

  std::vector<Tensor> operator()(const importer::Node& node) const {
    const nb::gil_scoped_acquire gil;
    const NodeObject lent{std::make_shared<importer::Node>(node)};
    const std::unique_ptr<importer::Node, void (*)(importer::Node*)> loan(lent.node.get(),
                                                                          [](auto* held) { *held = {}; });
    try {
      return result_as<Tensors>(nb::handle(function.get())(nb::cast(lent, nb::rv_policy::copy)), function.get()).all;
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("taut._errors").attr("Error"))) throw;
      const auto part = [&](const char* name) { return string_from(error.value().attr(name)()); };
      throw Error({}, part("cause"), part("state"), part("hint"));
    }
  }
};

}  // namespace
}  // namespace taut::python

// taut.importer.Converter is a named tuple.
template <>
struct nanobind::detail::type_caster<taut::importer::Converter>
    : py::Caster<taut::importer::Converter, type_caster<taut::importer::Converter>> {
  using Fields = std::tuple<callable, std::vector<std::string>, std::vector<int>>;
  static constexpr auto Name = make_caster<Fields>::Name;
  static bool accepts(handle value) { return isinstance<Fields>(value); }
  static taut::importer::Converter read(handle value) {
    const auto [function, attributes, shape_inputs] = cast<Fields>(value);
    return {py::ConverterFunction{py::shared_reference(function)}, attributes, shape_inputs};
  }
  static object write(const taut::importer::Converter& value) {
    return nanobind::make_tuple(handle(value.convert.target<py::ConverterFunction>()->function.get()), value.attributes,
                                value.shape_inputs);
  }
};

namespace taut::python {
namespace {

using namespace importer;
using NamedArrays = std::map<std::string, Array>;

void bind_model(nb::module_& m) {
  nb::class_<Dimension>(m, "Dimension", "One axis of a declared shape. It has an extent, a name, or neither.")
      .def_ro("extent", &Dimension::extent, "None if the model does not fix it.")
      .def_ro("name", &Dimension::name, "Such as \"batch\". It may be empty.")
      .def("__repr__", repr_of_fields);
  nb::class_<Input>(m, "Input", "An input that a model declares.")
      .def_ro("name", &Input::name, "Its name in the model.")
      .def_ro("dtype", &Input::dtype, "The type of its elements.")
      .def_ro("has_default", &Input::has_default, "It has an initializer, which stands in unless an array is given.")
      .def_ro("shape", &Input::shape, "None if not even its rank is declared.")
      .def_ro("type", &Input::type, "As ONNX writes it, such as \"tensor(float)\".")
      .def("__repr__", repr_of_fields);
  nb::class_<Output>(m, "Output", "An output that a model declares.")
      .def_ro("name", &Output::name, "Its name in the model.")
      .def_ro("dtype", &Output::dtype, "None if it is not declared.")
      .def_ro("shape", &Output::shape, "None if not even its rank is declared.")
      .def_ro("type", &Output::type, "Empty if it is not declared.")
      .def("__repr__", repr_of_fields);
  nb::class_<Model>(m, "Model", "The contents of an ONNX file.")
      .def("inputs", &Model::inputs, "In the order of the file.")
      .def("outputs", &Model::outputs, "In the order of the file.")
      .def("__repr__", [](const Model& self) {
        return nb::str("<taut.importer.Model {}, {} nodes>").format(self->path, self->nodes.size());
      });
  m.def(
      "read_onnx", [](const std::filesystem::path& path) { return interruptibly([=] { return read_onnx(path); }); },
      "path"_a, "Reads a model, and the external data in its folder.");
  m.def(
      "parse_onnx",
      [](const nb::bytes& contents) {
        const WithoutGil released;
        return parse_onnx({contents.c_str(), contents.size()});
      },
      "contents"_a, "Reads a model from the bytes of a file. It can have no external data.");
}

nb::object attribute_of(const NodeObject& self, const std::string& name, nb::handle otherwise) {
  if (self.get().has_attribute(name)) return nb::cast(self.get()->node.attributes.at(name));
  if (otherwise.is(nb::ellipsis())) throw Error("the attribute \"" + name + "\" is missing");
  return nb::borrow(otherwise);
}

template <class Result, class... Parameters>
auto on_node(Result (Node::*method)(Parameters...) const) {
  return [method](const NodeObject& self, Parameters... given) { return (self.get().*method)(given...); };
}

void bind_conversion(nb::module_& m) {
  nb::class_<NodeObject>(m, "Node", "One node of a model, as a Converter sees it. It is valid during that call only.")
      .def("opset", on_node(&Node::opset), "The version of the operator set that the node belongs to.")
      .def("input_count", on_node(&Node::input_count), "Optional ones that are left out in the middle count too.")
      .def("output_count", on_node(&Node::output_count), "Optional ones that are left out in the middle count too.")
      .def("has_input", on_node(&Node::has_input), "k"_a, "False for an optional input that is left out.")
      .def("input", on_node(&Node::input), "k"_a, "A converter must ask for each input that the node has.")
      .def("elements", on_node(&Node::elements), "k"_a, "The elements of an input that decides a shape.")
      .def("has_attribute", on_node(&Node::has_attribute), "name"_a, "Whether the node sets it.")
      .def("attribute", attribute_of, "name"_a, "otherwise"_a.none() = nb::ellipsis(),
           nb::sig("def attribute(self, name: str, otherwise: object = ...) -> typing.Any"),
           "Its value, or `otherwise` if the node does not set it. Without that, it is an Error.");
  nb::class_<Graph>(m, "Graph", "A model as tensors, with their names and their order in the model.")
      .def_prop_ro(
          "inputs", [](const Graph& self) { return self.inputs; }, "Without those that became constants.")
      .def_prop_ro(
          "outputs", [](const Graph& self) { return self.outputs; }, "One per output of the model.")
      .def_ro("sizes", &Graph::sizes, "The named dimensions: numbers, or symbolic sizes.")
      .def("arguments", &Graph::arguments, "The inputs and then the outputs, for `build`.")
      .def("with_outputs", located(&Graph::with_outputs), "arrays"_a, "These inputs, and then a new array per output.")
      .def("__repr__", repr_of_fields);
  keywords<ImportOptions>(Option{"sizes", &ImportOptions::sizes}, Option{"samples", &ImportOptions::samples},
                          Option{"operators", &ImportOptions::operators}, Option{"seed", &ImportOptions::seed},
                          Option{"notice", &ImportOptions::notice})
      .def(
          m, "to_graph",
          +[](const Model& model, const ImportOptions& options) {
            return interruptibly([=] { return to_graph(model, options); });
          },
          "model"_a,
          "Converts a model. `sizes` fixes named dimensions, `samples` gives arrays for some inputs, and `operators`\n"
          "maps operators to Converters.");
  const auto importing = [](auto member) {
    return [=](ModelExportOptions& all) -> auto& { return all.importing.*member; };
  };
  keywords<ModelExportOptions>(
      Option{"name", &ModelExportOptions::name}, Option{"cpu", &ModelExportOptions::cpu},
      Option{"strided", &ModelExportOptions::strided}, Option{"winograd", &ModelExportOptions::winograd},
      Option{"device", &ModelExportOptions::device}, Option{"gpu", &ModelExportOptions::gpu},
      Option{"sizes", importing(&ImportOptions::sizes)}, Option{"samples", importing(&ImportOptions::samples)},
      Option{"operators", importing(&ImportOptions::operators)}, Option{"seed", importing(&ImportOptions::seed)},
      Option{"notice", importing(&ImportOptions::notice)})
      .def(
          m, "export_model",
          +[](const Model& model, const std::filesystem::path& path, const ModelExportOptions& options,
              Location where) { run_interruptibly([=] { export_model(model, path, options, where); }); },
          "model"_a, "path"_a,
          "Compiles a model into an object file (.o) or a shared library (.so), with a C header beside it.");
}

// The casters of containers would hide why an array is refused.
NamedArrays arrays_in(const nb::typed<nb::mapping, nb::str, nb::any>& inputs) {
  NamedArrays arrays;
  for (const nb::handle item : inputs.items()) arrays[string_from(nb::str(item[0]))] = array_from(item[1]);
  return arrays;
}

// A list is a sequence only where the model declares one.
std::map<std::string, Data> data_in(const Model& model, const nb::typed<nb::mapping, nb::str, nb::any>& inputs) {
  std::map<std::string, Data> all;
  for (const nb::handle item : inputs.items()) {
    const std::string name = string_from(nb::str(item[0]));
    const auto declared = std::ranges::find(model->inputs, name, &detail::OnnxDeclaration::name);
    Data& data = all[name];
    if (item[1].is_none()) continue;
    if (declared == model->inputs.end() || !declared->is_sequence) {
      data = array_from(item[1]);
      continue;
    }
    std::vector<Array>& sequence = data.emplace<std::vector<Array>>();
    for (const nb::handle element : nb::list(item[1])) sequence.push_back(array_from(element));
  }
  return all;
}

// It may wait for its turn, behind a run that needs the GIL for a converter.
bool is_compiled_for(const Session& session, const NamedArrays& arrays) {
  const WithoutGil released;
  return session.is_compiled_for(arrays);
}

// Ctrl-C stops what may take long. That needs a thread, which would slow the runs of a small model.
template <class Run>
auto run_session(const Session& session, const NamedArrays& arrays, const Run& run) {
  if (session.model()->has_loop || !is_compiled_for(session, arrays)) return interruptibly(run);
  const WithoutGil released;
  return run();
}

void bind_session(nb::module_& m) {
  using Inputs = const nb::typed<nb::mapping, nb::str, nb::any>&;
  nb::class_<Session> session(m, "Session", "A model that is compiled as its inputs require. See also `taut.onnx`.");
  keywords<SessionOptions>(Option{"threads", &SessionOptions::threads}, Option{"operators", &SessionOptions::operators},
                           Option{"kept_kernels", &SessionOptions::kept_kernels}, Option{"seed", &SessionOptions::seed},
                           Option{"notice", &SessionOptions::notice}, Option{"winograd", &SessionOptions::winograd},
                           Option{"profiled", &SessionOptions::profiled}, Option{"state", &SessionOptions::state},
                           Option{"device", &SessionOptions::device})
      .def(
          session, "__init__",
          +[](Session* self, const Model& model, const SessionOptions& options) { new (self) Session(model, options); },
          "model"_a, "The first `kept_kernels` shapes each get a kernel of their own, and further ones share one.");
  session.def(
             "model", [](const Session& self) { return self.model(); }, "The model that it runs.")
      .def(
          "run",
          [](const Session& self, Inputs inputs) {
            const NamedArrays arrays = arrays_in(inputs);
            return run_session(self, arrays, [=] { return self.run(arrays); });
          },
          "inputs"_a, "New arrays, one per output of the model, from its inputs by name.")
      .def(
          "run_any",
          [](const Session& self, Inputs inputs) {
            return interruptibly([self, data = data_in(self.model(), inputs)] { return self.run_any(data); });
          },
          "inputs"_a, "The same for a model with sequences, which are lists, or optionals, which may be None.")
      .def(
          "compile",
          [](const Session& self, Inputs inputs) {
            run_interruptibly([self, arrays = arrays_in(inputs)] { self.compile(arrays); });
          },
          "inputs"_a, "Compiles now what a run on these inputs would.")
      .def(
          "is_compiled_for",
          [](const Session& self, Inputs inputs) { return is_compiled_for(self, arrays_in(inputs)); }, "inputs"_a,
          "Whether a run on these inputs can start without compiling.")
      .def("stage_times", located(&Session::stage_times),
           "Those of the kernels that the last run used. It needs `profiled=True`.")
      .def("__repr__", [](const Session& self) { return "<taut.importer.Session " + self.model()->path + ">"; });
}

}  // namespace

void bind_importer(nb::module_& m) {
  nb::module_ models = m.def_submodule("_importer");
  bind_model(models);
  bind_conversion(models);
  bind_session(models);
}

}  // namespace taut::python
