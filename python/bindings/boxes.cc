// Bounds for a caller, and the plan that taut.dask follows.
#include <nanobind/stl/tuple.h>
#include <taut/boxes.h>

#include "graph/boxes/chunk_plan.h"
#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"

// taut.Box and taut.TensorWindow are named tuples.
template <>
struct nanobind::detail::type_caster<taut::Box> : py::Caster<taut::Box, type_caster<taut::Box>> {
  using Pair = std::pair<std::vector<int64_t>, std::vector<int64_t>>;
  static constexpr auto Name =
      io_name("tuple[collections.abc.Sequence[int], collections.abc.Sequence[int]]", "taut._records.Box");
  static bool accepts(handle value) { return isinstance<Pair>(value); }
  static taut::Box read(handle value) { return std::make_from_tuple<taut::Box>(cast<Pair>(value)); }
  static object write(const taut::Box& box) {
    return module_::import_("taut._records").attr("Box")(py::as_tuple(box.begin), py::as_tuple(box.end));
  }
};

namespace taut::python {
namespace {

using Windows = std::vector<std::vector<std::pair<nb::object, std::vector<int64_t>>>>;

nb::typed<nb::list, nb::any> run_on_windows(const BoxKernel& kernel, const Box& box, const Windows& given) {
  std::vector<std::vector<TensorWindow>> inputs;
  for (const auto& windows : given) {
    inputs.emplace_back();
    for (const auto& [array, origin] : windows) inputs.back().push_back({array_from(array), origin});
  }
  const std::vector<Array> results = [&, where = here()] {
    const WithoutGil released;
    return kernel.run(box, inputs, where);
  }();
  nb::list arrays;
  for (const Array& result : results) arrays.append(as_numpy(result));
  return arrays;
}

using Integers = std::vector<int64_t>;

auto plan_for_dask(const std::vector<Tensor>& outputs,
                   const std::vector<std::tuple<Tensor, Integers, Integers>>& given) {
  std::vector<detail::ChunkedInput> inputs;
  for (const auto& [tensor, shape, chunk] : given) inputs.push_back({tensor, shape, chunk});
  const detail::ChunkPlan plan = detail::plan_chunks(outputs, inputs, here());
  std::vector<std::tuple<std::vector<Tensor>, std::vector<Tensor>, std::vector<Tensor>, Integers, std::string>> steps;
  for (const auto& [from, to, stored, chunk, obstacle] : plan.steps) {
    steps.emplace_back(from, to, stored, chunk, obstacle);
  }
  return std::tuple(plan.inputs, steps, plan.outputs);
}

}  // namespace

void bind_boxes(nb::module_& m) {
  constexpr const char* needs_doc =
      "For each input, boxes that together hold all that a box of the outputs reads of it.";
  nb::class_<InputBounds>(m, "InputBounds", "Which parts of its inputs a box of an output needs. It compiles nothing.")
      .def(
          "__init__",
          [](InputBounds* self, const Tensors& outputs, const Tensors& inputs) {
            new (self) InputBounds(outputs.all, inputs.all, here());
          },
          "outputs"_a, "inputs"_a, "The outputs have one shape. `inputs` lists every placeholder that they read.")
      .def("needs", located(&InputBounds::needs), "box"_a, needs_doc);
  nb::class_<BoxKernel>(m, "BoxKernel", "Compiled code for any box of some outputs. Many threads may call it at once.")
      .def("needs", located(&BoxKernel::needs), "box"_a, needs_doc)
      .def("run", run_on_windows, "box"_a, "inputs"_a,
           "A new array for each output. For each input it takes a list of windows that cover what the box needs.");
  m.def("_plan_chunks", plan_for_dask, "outputs"_a, "inputs"_a);
}

}  // namespace taut::python
