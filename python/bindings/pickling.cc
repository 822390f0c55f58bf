// What taut._pickling needs to take objects apart, and to put them together again.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "python/bindings/bindings.h"
#include "python/bindings/callbacks.h"
#include "python/bindings/kernels.h"
#include "runtime/copy_engine.h"
#include "schedule/intrinsic.h"
#include "schedule/stage_data.h"
#include "te/tensor/on_windows.h"
#include "te/tensor/saving.h"

namespace taut::python {
namespace {

using detail::Savable;
using Function = std::tuple<nb::object, bool, bool>;  // The fields of a NumpyFunction, and whether it takes windows.

// An Axis is an Expr too, so it must be asked for first.
Savable savable(nb::handle value) {
  if (nb::isinstance<Tensor>(value)) return nb::cast<Tensor>(value);
  if (nb::isinstance<AxisObject>(value)) return nb::cast<Axis>(value);
  return expr_from(value);
}

nb::tuple save(nb::handle value) {
  const detail::Saved saved = detail::save_for_pickle(savable(value));
  std::vector<Function> functions;
  for (const ExternFunction& function : saved.functions) {
    const auto* windowed = function.target<detail::OnWindows>();
    const auto* own = windowed ? windowed->function.target<NumpyFunction>() : function.target<NumpyFunction>();
    if (own == nullptr) throw Error("an extern stage whose function is not Python's cannot be pickled");
    functions.emplace_back(nb::borrow(own->function.get()), own->takes_views, windowed != nullptr);
  }
  return nb::make_tuple(saved.parts, saved.numbers, saved.texts, saved.arrays, functions);
}

Savable restore(const nb::list& parts, std::vector<int64_t> numbers, std::vector<std::string> texts,
                std::vector<Array> arrays, const std::vector<Function>& functions) {
  detail::Saved saved{.numbers = std::move(numbers), .texts = std::move(texts), .arrays = std::move(arrays)};
  for (const nb::handle part : parts) saved.parts.push_back(savable(part));
  for (const auto& [function, takes_views, takes_windows] : functions) {
    const NumpyFunction own{shared_reference(function), takes_views};
    saved.functions.push_back(takes_windows ? ExternFunction(detail::OnWindows{own}) : own);
  }
  return detail::restore_from_pickle(std::move(saved));
}

int64_t age_of(nb::handle part) {
  return nb::isinstance<Tensor>(part) ? nb::cast<Tensor>(part)->id : expr_from(part)->symbol->id;
}

nb::tuple parts_of_schedule(const Schedule& schedule) {
  ReplayOptions code;
  const auto add = [](auto& list, const auto& one) {
    if (!detail::contains(list, one)) list.push_back(one);
  };
  for (const Tensor& tensor : schedule->by_number) {
    const auto stage = schedule->stages.find(tensor.shared().get());
    if (stage == schedule->stages.end()) continue;
    if (const auto& call = stage->second.tensorized) add(code.intrinsics, call->value.intrinsic);
    if (const auto& engine = stage->second.storage.engine) add(code.engines, engine->value);
  }
  return nb::make_tuple(schedule->outputs, schedule.trace(), code.intrinsics, code.engines);
}

nb::tuple parts_of_kernel(const KernelObject& kernel) {
  const auto& [checked, strict_floats, cpu, bounds, in_place, threads, profiled, cached, device, gpu, seed] =
      kernel.options;
  nb::list updates;
  for (const InPlace& update : in_place) updates.append(nb::make_tuple(update.input, update.output));
  const nb::object options = nb::module_::import_("builtins")
                                 .attr("dict")("checked"_a = checked, "strict_floats"_a = strict_floats, "cpu"_a = cpu,
                                               "operation_limit"_a = bounds.operation_limit, "in_place"_a = updates,
                                               "threads"_a = threads, "profiled"_a = profiled, "cached"_a = cached,
                                               "device"_a = device, "gpu"_a = gpu, "seed"_a = seed);
  return nb::make_tuple(kernel.schedule, kernel.arguments, options);
}

// The function of a tensor core is None.
nb::tuple parts_of_intrinsic(const Intrinsic& intrinsic) {
  if (intrinsic->is_tensor_core) {
    return nb::make_tuple(intrinsic->definition, intrinsic->inputs, nb::none(), nb::none());
  }
  const nb::handle function = intrinsic->function.target<NumpyFunction>()->function.get();
  return nb::make_tuple(intrinsic->definition, intrinsic->inputs, function, intrinsic->options.tolerance);
}

// The functions of a simulated engine are None.
nb::tuple parts_of_engine(const CopyEngine& engine) {
  return nb::make_tuple(engine->name, engine->start, engine->wait, engine->options.max_levels);
}

// What never changes can be its own copy. One made through pickle would belong to another graph.
void copy_as_itself(nb::handle type) {
  const auto itself = [](nb::handle self, const nb::args& /*memo*/) { return self; };
  for (const char* name : {"__copy__", "__deepcopy__"}) {
    nb::cpp_function_def(itself, nb::scope(type), nb::name(name), nb::is_method());
  }
}

}  // namespace

void bind_pickling(nb::module_& m) {
  for (const char* immutable : {"Expr", "Tensor", "Kernel"}) copy_as_itself(m.attr(immutable));
  nb::module_ parts = m.def_submodule("_parts");
  parts.def("save", save);
  parts.def("restore", restore);
  parts.def("age_of", age_of);
  parts.def("result_of", [](const Tensor& tensor, int result) { return Tensor(tensor.shared(), result); });
  parts.def("of_schedule", parts_of_schedule);
  parts.def("of_kernel", parts_of_kernel);
  parts.def("of_intrinsic", parts_of_intrinsic);
  parts.def("of_engine", parts_of_engine);
}

}  // namespace taut::python
