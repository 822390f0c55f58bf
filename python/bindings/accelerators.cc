// Intrinsics and copy engines whose functions are Python's: for trying a design out, not for speed.
#include <taut/accelerator.h>

#include "python/bindings/bindings.h"
#include "python/bindings/callbacks.h"

namespace taut::python {
namespace {

void bind_intrinsic(nb::module_& m) {
  nb::class_<Intrinsic> intrinsic(m, "Intrinsic", "An instruction that computes a whole tile, for `Stage.tensorize`.");
  intrinsic.def("name", &Intrinsic::name, "That of its definition.").def("__repr__", [](const Intrinsic& self) {
    return "<taut.Intrinsic " + self.name() + ">";
  });
  keywords<IntrinsicOptions>(Option{"tolerance", &IntrinsicOptions::tolerance})
      .def(
          intrinsic, "__init__",
          +[](Intrinsic* self, const Tensor& definition, const std::vector<Tensor>& inputs,
              const nb::callable& function, const IntrinsicOptions& options, Location where) {
            new (self) Intrinsic(definition, inputs, NumpyFunction{shared_reference(function)}, options, where);
          },
          "definition"_a, "inputs"_a, "function"_a,
          "`definition` says what it computes from the placeholders `inputs`. `function(inputs, output)` does that on\n"
          "NumPy arrays. For a reduction, `output` holds the state so far.");
}

void bind_engines(nb::module_& m) {
  nb::class_<Transfer> transfer(m, "Transfer", "A burst of adjacent elements to copy, repeated by each level.");
  nb::class_<Transfer::Level>(transfer, "Level", "One loop of a Transfer.")
      .def_ro("count", &Transfer::Level::count, "Its iterations.")
      .def_ro("source_stride", &Transfer::Level::source_stride, "In elements. It may be 0 or negative.")
      .def_ro("destination_stride", &Transfer::Level::destination_stride, "In elements.")
      .def("__repr__", repr_of_fields);
  transfer
      .def_prop_ro(
          "source", [](const Transfer& self) { return reinterpret_cast<uintptr_t>(self.source); }, "An address.")
      .def_prop_ro(
          "destination", [](const Transfer& self) { return reinterpret_cast<uintptr_t>(self.destination); },
          "An address.")
      .def_ro("element_bytes", &Transfer::element_bytes, "The size of an element.")
      .def_ro("burst_elements", &Transfer::burst_elements, "The length of a burst.")
      .def_ro("levels", &Transfer::levels, "Outermost first. With none there is one burst.")
      .def("__repr__", repr_of_fields);

  const auto levels = keywords<CopyEngineOptions>(Option{"max_levels", &CopyEngineOptions::max_levels});
  nb::class_<CopyEngine> engine(m, "CopyEngine", "Copies memory while the kernel goes on, for `Stage.copy_with`.");
  levels.def(
      engine, "__init__",
      +[](CopyEngine* self, const std::string& name, const std::function<int64_t(const Transfer&)>& start,
          const std::function<void(int64_t)>& wait,
          const CopyEngineOptions& options) { new (self) CopyEngine(name, start, wait, options); },
      "name"_a, "start"_a, "wait"_a, "`start(transfer)` gives a ticket. `wait(ticket)` returns once it is complete.");
  engine.def("name", &CopyEngine::name, "As loops and traces print it.")
      .def("start", &CopyEngine::start, "transfer"_a, "Begins a transfer, as a kernel does.")
      .def("wait", &CopyEngine::wait, "ticket"_a, "Waits for a transfer, as a kernel does.")
      .def("__repr__", [](const CopyEngine& self) { return "<taut.CopyEngine " + self.name() + ">"; });

  using Simulated = SimulatedCopyEngine;
  nb::class_<Simulated, CopyEngine> simulated(m, "SimulatedCopyEngine",
                                              "An engine for tests, whose transfers complete late and out of order.");
  levels.def(
      simulated, "__init__",
      +[](Simulated* self, const std::string& name, const CopyEngineOptions& options) {
        new (self) Simulated(name, options);
      },
      "name"_a = "simulated", "It raises if a transfer is disturbed before its wait.");
  simulated.def("transfers", &Simulated::transfers, "All that were started, in order.")
      .def("in_flight", &Simulated::in_flight, "How many have been started and not waited for.")
      .def("most_in_flight", &Simulated::most_in_flight, "The most that ever were in flight.");
}

}  // namespace

void bind_accelerators(nb::module_& m) {
  bind_intrinsic(m);
  bind_engines(m);
}

}  // namespace taut::python
