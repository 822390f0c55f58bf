// Targets, lowering, building and exporting.
#include "python/bindings/kernels.h"

#include <nanobind/stl/filesystem.h>
#include <taut/boxes.h>
#include <taut/export.h>
#include <taut/operator.h>
#include <taut/target.h>

#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"

// taut.InPlace is a named tuple.
template <>
struct nanobind::detail::type_caster<taut::InPlace> : py::Caster<taut::InPlace, type_caster<taut::InPlace>> {
  using Pair = std::pair<taut::Tensor, taut::Tensor>;
  static constexpr auto Name = make_caster<Pair>::Name;
  static bool accepts(handle value) { return isinstance<Pair>(value); }
  static taut::InPlace read(handle value) { return std::make_from_tuple<taut::InPlace>(cast<Pair>(value)); }
  static object write(const taut::InPlace& value) { return make_tuple(value.input, value.output); }
};

namespace taut::python {
namespace {

void bind_targets(nb::module_& m) {
  nb::class_<Instructions>(m, "Instructions", "The instructions that change which code is best.")
      .def_ro("fma", &Instructions::fma, "A multiply and an add that round once.")
      .def_ro("gather", &Instructions::gather, "A gather that is faster than a load for each lane.")
      .def_ro("narrowest_masked_element", &Instructions::narrowest_masked_element, "In bytes, for loads and stores.")
      .def_ro("dot_8bit", &Instructions::dot_8bit, "Adds four products of 8-bit integers to each 32-bit lane.")
      .def_ro("dot_16bit", &Instructions::dot_16bit, "Adds up two products of 16-bit integers in each 32-bit lane.")
      .def_ro("dot_bf16", &Instructions::dot_bf16, "Adds two products of bf16 to each f32 lane.")
      .def("__repr__", repr_of_fields);
  nb::class_<Caches>(m, "Caches", "The data caches. For a CPU other than this one they are typical values.")
      .def_ro("line_bytes", &Caches::line_bytes, "The size of a line.")
      .def_ro("l1_bytes", &Caches::l1_bytes, "The size of the first level.")
      .def_ro("l2_bytes", &Caches::l2_bytes, "The size of the second level.")
      .def_ro("l3_bytes", &Caches::l3_bytes, "The size of the third level, which other cores share.")
      .def("__repr__", repr_of_fields);
  nb::class_<Target>(m, "Target", "A CPU, as `find_target` describes it.")
      .def_ro("cpu", &Target::cpu, "Its name, as `build` takes it.")
      .def_ro("vector_bytes", &Target::vector_bytes, "The width of a vector register.")
      .def_ro("vector_registers", &Target::vector_registers, "How many of them there are.")
      .def_ro("instructions", &Target::instructions, "The instructions that change which code is best.")
      .def_ro("caches", &Target::caches, "The data caches.")
      .def_ro("device", &Target::device, "The kind of processor.")
      .def("lanes", &Target::lanes, "dtype"_a, "The elements that fill one vector register.")
      .def("__repr__", repr_of_fields);
  m.def("find_target", located(find_target), "cpu"_a = "",
        "The CPU that LLVM knows by this name; by default this one.");
}

void bind_kernel(nb::module_& m) {
  nb::class_<StageProfile>(m, "StageProfile", "What one stage did in all the calls of a checked kernel so far.")
      .def_ro("name", &StageProfile::name, "That of its tensor.")
      .def_ro("evaluations", &StageProfile::evaluations, "The elements that it computed.")
      .def_ro("seconds", &StageProfile::seconds, "Includes the stages that are computed inside it.")
      .def("__repr__", repr_of_fields);
  nb::class_<StageTime>(m, "StageTime", "What a stage at root did in all the calls of a profiled kernel so far.")
      .def_ro("name", &StageTime::name, "That of its tensor.")
      .def_prop_ro(
          "place", [](const StageTime& self) { return self.place.text(); },
          "Where it was defined, such as a model's node.")
      .def_ro("seconds", &StageTime::seconds, "Includes the stages that are computed inside it.")
      .def_ro("operations", &StageTime::operations, "Its arithmetic. A multiply-add counts as two.")
      .def_ro("bytes", &StageTime::bytes, "What it took from other stages and gave to them.")
      .def_ro("accesses", &StageTime::accesses, "All 0, but on the simulated device.")
      .def("__repr__", repr_of_fields);

  const auto slow_text = [](std::string (Kernel::*method)() const) {
    return [method](const KernelObject& self) { return interruptibly(std::bind_front(method, self.kernel)); };
  };
  nb::class_<KernelObject>(m, "Kernel", "Compiled code. Many threads may call it at once.")
      .def(
          "__call__", [](const KernelObject& self, const nb::args& given) { return call(self.kernel, given); },
          nb::sig("def __call__(self, *arguments: typing.Any) -> typing.Any"),
          "Runs on arrays in the order of the arguments given to `build`. A number will do for a scalar input.\n\n"
          "Given only its inputs, it makes and returns its outputs, of the inputs' kind: NumPy or PyTorch.")
      .def(
          "run",
          [](const KernelObject& self, const nb::sequence& arrays) { return call(self.kernel, nb::tuple(arrays)); },
          "arrays"_a, nb::sig("def run(self, arrays: collections.abc.Sequence[typing.Any]) -> typing.Any"),
          "The same as a call, with the arrays in a list.")
      .def(
          "output_shapes",
          [](const KernelObject& self, const std::vector<std::vector<int64_t>>& input_shapes) {
            std::vector<Extents> shapes;
            for (const auto& shape : self.kernel.output_shapes(input_shapes, {})) shapes.push_back(as_tuple(shape));
            return shapes;
          },
          "input_shapes"_a, "The shape of each output, for inputs of these shapes.")
      .def("llvm_ir", slow_text(&Kernel::llvm_ir), "The code for dense arrays, as LLVM IR.")
      .def("assembly", slow_text(&Kernel::assembly), "The code for dense arrays, as assembly.")
      .def(
          "profile", [](const KernelObject& self) { return self.kernel.profile(); },
          "One entry per stage that is not inlined, producers first. It needs `checked=True`.")
      .def(
          "stage_times", [](const KernelObject& self) { return self.kernel.stage_times(); },
          "One entry per stage at root. It needs `profiled=True`.")
      .def("__repr__", [](const KernelObject& self) {
        std::string arguments;
        for (const Tensor& argument : self.arguments) {
          arguments += (arguments.empty() ? "" : ", ") +
                       std::string(operation_of(argument).name == "placeholder" ? "" : "out ") + describe(argument);
        }
        return "<taut.Kernel (" + arguments + ")>";
      });
  reinterpret_cast<PyTypeObject*>(nb::type<KernelObject>().ptr())->tp_call = call_directly;
}

// The keywords of BuildOptions, which `part` finds in an Options, and then that struct's own.
template <class Options, class Part, class... Fields>
auto build_keywords(Part part, Option<Fields>... own) {
  const auto field = [part](auto member) {
    return [=](Options& all) -> auto& { return std::invoke(part, all).*member; };
  };
  const auto limit = [part](Options& all) -> auto& { return std::invoke(part, all).bounds.operation_limit; };
  return keywords<Options>(
      own..., Option{"checked", field(&BuildOptions::checked)},
      Option{"strict_floats", field(&BuildOptions::strict_floats)}, Option{"cpu", field(&BuildOptions::cpu)},
      Option{"operation_limit", limit}, Option{"in_place", field(&BuildOptions::in_place)},
      Option{"threads", field(&BuildOptions::threads)}, Option{"profiled", field(&BuildOptions::profiled)},
      Option{"cached", field(&BuildOptions::cached)}, Option{"device", field(&BuildOptions::device)},
      Option{"gpu", field(&BuildOptions::gpu)}, Option{"seed", field(&BuildOptions::seed)});
}

}  // namespace

void bind_kernels(nb::module_& m) {
  bind_targets(m);
  bind_kernel(m);
  nb::class_<Program>(m, "Program", "The loops that a schedule lowers to.").def("__repr__", printed<Program>);

  using Arguments = const std::vector<Tensor>&;
  const auto builds = build_keywords<BuildOptions>(std::identity());
  builds.def(
      m, "lower",
      +[](const Schedule& schedule, Arguments arguments, const BuildOptions& options, Location where) {
        return interruptibly([=] { return lower(schedule, arguments, options, where); });
      },
      "schedule"_a, "arguments"_a, "Writes a schedule out as loops. It takes what `build` takes.");
  builds.def(
      m, "build",
      +[](const Schedule& schedule, Arguments arguments, const BuildOptions& options, Location where) {
        return interruptibly(
            [=] { return KernelObject{build(schedule, arguments, options, where), schedule, arguments, options}; });
      },
      "schedule"_a, "arguments"_a,
      "Compiles a schedule. `arguments` lists every input and output, in the order that the kernel takes them.\n\n"
      "`checked` checks every access and keeps a profile. `strict_floats` never fuses a multiply with an add. `cpu` "
      "is\n"
      "LLVM's name of the CPU to compile for. `in_place` lists outputs that lie in the memory of inputs.\n"
      "`threads` is the most that the build and each call may use. `device` is \"cpu\", \"cuda\" or \"simulated\".");
  builds.def(
      m, "build_for_boxes",
      +[](const Schedule& schedule, Arguments inputs, const std::vector<int64_t>& tile, const BuildOptions& options,
          Location where) {
        return interruptibly([=] { return build_for_boxes(schedule, inputs, tile, options, where); });
      },
      "schedule"_a, "inputs"_a, "tile"_a,
      "As `build`, but for any box of the outputs. One larger than `tile` is computed in pieces.");
  build_keywords<ExportOptions>(&ExportOptions::build, Option{"name", &ExportOptions::name},
                                Option{"strided", &ExportOptions::strided})
      .def(
          m, "export_kernel",
          +[](const Schedule& schedule, Arguments arguments, const std::filesystem::path& path,
              const ExportOptions& options,
              Location where) { run_interruptibly([=] { export_kernel(schedule, arguments, path, options, where); }); },
          "schedule"_a, "arguments"_a, "path"_a,
          "Compiles a schedule into an object file (.o) or a shared library (.so), with a C header beside it.");
}

}  // namespace taut::python
