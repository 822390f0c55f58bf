// Devices, streams and tensor cores. taut/_gpu.py knows the streams of other libraries.
#include <taut/gpu.h>

#include <deque>

#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"

namespace taut::python {
namespace {

constexpr std::array device_names{"cpu", "cuda", "simulated"};

nb::object device_type() { return nb::module_::import_("taut._device").attr("Device"); }

// Those of the `with` blocks that this thread is in.
thread_local std::deque<OnStream> entered;

void bind_streams(nb::module_& m) {
  nb::class_<Stream>(m, "Stream", "A queue of one GPU, whose work runs in order while the CPU goes on.")
      .def_static("create", located(Stream::create), "gpu"_a = 0, "A new one, on the GPU of that number.")
      .def_static(
          "wrap", [](uintptr_t handle, int gpu) { return Stream::wrap(std::bit_cast<void*>(handle), gpu, here()); },
          "handle"_a, "gpu"_a = 0, "A CUstream of another library, by its address. 0 is the default stream.")
      .def(
          "handle", [](const Stream& self) { return std::bit_cast<uintptr_t>(self.handle()); }, "Its CUstream.")
      .def("gpu", &Stream::gpu, "The number of its GPU.")
      .def(
          "wait",
          [](const Stream& self) {
            const WithoutGil released;
            self.wait({});
          },
          "Returns once all its work so far is done.")
      .def("follow", located(&Stream::follow), "other"_a, "Has its later work wait for all of another's work so far.");
  m.def("_enter_stream", [](const Stream& stream) { entered.emplace_back(stream); });
  m.def("_leave_stream", [] {
    if (!entered.empty()) entered.pop_back();
  });
}

}  // namespace

nb::object gpu_helper(const char* name) { return nb::module_::import_("taut._gpu").attr(name); }

Device device_from(nb::handle device) {
  const std::string name = string_from(device_type()(device).attr("value"));
  return static_cast<Device>(std::ranges::find(device_names, name) - device_names.begin());
}

nb::object to_python(Device device) { return device_type()(device_names.at(static_cast<size_t>(device))); }

void bind_gpus(nb::module_& m) {
  bind_streams(m);
  m.def("tensor_core", located(tensor_core), "factors"_a,
        "For `tensorize`: a warp multiplies 16 x 16 by 16 x 8 of f16 or bf16, or 16 x 32 by 32 x 8 of i8.");
  using Counts = AccessCounts;
  nb::class_<Counts>(m, "AccessCounts", "How well warps use memory, as the simulated device counts it.")
      .def_ro("loaded_sectors", &Counts::loaded_sectors, "The sectors of 32 bytes that they load from global memory.")
      .def_ro("least_loaded_sectors", &Counts::least_loaded_sectors, "The fewest that could hold the same bytes.")
      .def_ro("stored_sectors", &Counts::stored_sectors, "The sectors that they store to.")
      .def_ro("least_stored_sectors", &Counts::least_stored_sectors, "The fewest that could hold the same bytes.")
      .def_ro("shared_accesses", &Counts::shared_accesses, "Their accesses to shared memory.")
      .def_ro("bank_conflicts", &Counts::bank_conflicts, "The extra turns that those take, as threads meet in a bank.")
      .def("__repr__", repr_of_fields);
}

}  // namespace taut::python
