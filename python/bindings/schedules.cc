// Schedules, their stages and their traces.
#include <nanobind/stl/array.h>
#include <taut/auto_schedule.h>

#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"
#include "schedule/stage_data.h"
#include "schedule/trace.h"

namespace taut::python {
namespace {

// A long change is made to a copy, so that neither Ctrl-C nor another thread finds the schedule half changed.
void change_slowly(const Schedule& schedule, const std::function<void(Schedule&)>& change) {
  const Schedule changed = interruptibly([draft = schedule, change]() mutable {
    change(draft);
    return std::move(draft);
  });
  *schedule.shared() = std::move(*changed.shared());
}

void bind_stage(nb::module_& m) {
  nb::enum_<Tail>(m, "Tail", "What a split does when its factor does not divide the extent.")
      .value("guard", Tail::guard, "The last tile skips what lies beyond the end.")
      .value("shift", Tail::shift, "The last tile moves inwards, and computes some elements again.");

  nb::class_<Stage> stage(m, "Stage", "The loops and the storage of one tensor. A call that raises changes nothing.");
  compare_by_identity(stage);
  const auto splits = keywords<SplitOptions>(Option{"tail", &SplitOptions::tail});
  splits.def(stage, "split", &Stage::split, "axis"_a, "factor"_a,
             "Gives an outer loop, and an inner one that runs to `factor`.");
  splits.def(stage, "split_parts", &Stage::split_parts, "axis"_a, "parts"_a, "A split by ceil(extent / parts).");
  splits.def(stage, "tile", &Stage::tile, "y"_a, "x"_a, "y_factor"_a, "x_factor"_a,
             "Two splits and a reorder. Gives y outer, x outer, y inner, x inner.");
  stage.def("tensor", &Stage::tensor, "The tensor that it computes.")
      .def("axis", located(&Stage::axis), "d"_a, "A root axis as it is now, after any `cache_write` or `rfactor`.")
      .def("reduce_axis", located(&Stage::reduce_axis), "d"_a, "Likewise a reduction axis.")
      .def("loops", &Stage::loops, "The loops, outermost first.")
      .def("fuse", located(&Stage::fuse), "axes"_a, "Makes one loop of adjacent ones, given outermost first.")
      .def("reorder", located(&Stage::reorder), "axes"_a, "These loops swap among their own places, outermost first.")
      .def("vectorize", located(&Stage::vectorize), "axis"_a,
           "Runs a loop of constant extent as the lanes of a vector.")
      .def("unroll", located(&Stage::unroll), "axis"_a, "Writes out each iteration of a loop of constant extent.")
      .def("parallel", located(&Stage::parallel), "axis"_a, "Shares a loop's iterations among threads.")
      .def("gpu_blocks", located(&Stage::gpu_blocks), "axis"_a, "Gives each iteration to a block of a GPU.")
      .def("gpu_threads", located(&Stage::gpu_threads), "axis"_a, "Gives each iteration to a thread of a block.")
      .def("prefetch", located(&Stage::prefetch), "source"_a, "axis"_a, "distance"_a,
           "Beside each read of `source`, fetches what it will want `distance` iterations later.")
      .def("tensorize", located(&Stage::tensorize), "axis"_a, "intrinsic"_a,
           "The loops from `axis` inwards become one call of an intrinsic, whose definition they must match.")
      .def("compute_at", located(&Stage::compute_at), "consumer"_a, "axis"_a,
           "Computes, in each iteration of a loop, what is read in that iteration.")
      .def("compute_inline", located(&Stage::compute_inline), "Computes each element where it is read.")
      .def("compute_root", located(&Stage::compute_root), "Computes all that is read before any reader starts.")
      .def("store_at", located(&Stage::store_at), "consumer"_a, "axis"_a,
           "Keeps the storage across the loops between this one and `compute_at`: a sliding window.")
      .def("store_root", located(&Stage::store_root), "Keeps the storage across all the loops around it.")
      .def("storage_align", located(&Stage::storage_align), "axis"_a, "factor"_a, "offset"_a,
           "Pads an axis's stride, in elements, up to the next value with stride % factor == offset.")
      .def("reorder_storage", located(&Stage::reorder_storage), "axes"_a,
           "These axes swap among their own places in memory, outermost first.")
      .def("pad_storage", located(&Stage::pad_storage), "axis"_a, "multiple"_a, "fill"_a = 0,
           "Rounds an axis's stored extent up to a multiple, and fills what lies past the last element.")
      .def("keep_box", located(&Stage::keep_box), "Holds one interval per axis, even where slots would be smaller.")
      .def("set_buffer_size", located(&Stage::set_buffer_size), "elements"_a, "It is an Error to need more elements.")
      .def("stream_stores", located(&Stage::stream_stores), "Writes whole vectors past the caches.")
      .def("ring_buffer", located(&Stage::ring_buffer), "copies"_a,
           "Keeps that many copies, and fills the next ones while this one is read.")
      .def("copy_with", located(&Stage::copy_with), "engine"_a, "Has an engine fill a stage that only copies.")
      .def("__repr__", [](const Stage& self) {
        return nb::str("<taut.Stage {}, loops {}>").format(describe(self.tensor()), self.loops());
      });
}

void bind_trace(nb::module_& m) {
  nb::class_<Trace>(m, "Trace", "The primitives that succeeded on a Schedule, for any schedule of an equal graph.")
      .def("size", &Trace::size, "The number of calls.")
      .def("__len__", &Trace::size)
      .def("as_cpp", &Trace::as_cpp, "C++ that makes the same calls on a new Schedule called `s`.")
      .def("as_python", &Trace::as_python, "Python that makes the same calls on a new Schedule called `s`.")
      .def("to_text", &Trace::to_text, "Text to keep, which has a format version and a checksum.")
      .def_static("from_text", located(Trace::from_text), "text"_a, "Reads what `to_text` gave.")
      .def("__repr__", &Trace::as_python)
      .def("__getstate__", &Trace::to_text)
      .def("__setstate__", [](Trace* self, const std::string& text) { new (self) Trace(Trace::from_text(text)); });
}

void bind_schedule(nb::module_& m) {
  nb::class_<Schedule> schedule(m, "Schedule",
                                "How some outputs, and all that they read, are computed. `s[tensor]` is a Stage.");
  schedule
      .def(
          "__init__", [](Schedule* self, const Tensors& outputs) { new (self) Schedule(outputs.all, here()); },
          "outputs"_a, "Every stage starts at root, with its loops in the order of its definition.")
      .def("__getitem__", [](const Schedule& self, const Tensor& tensor) { return self[{tensor, here()}]; })
      .def("tensors", &Schedule::tensors, "One tensor per stage, inputs and caches too, producers first.")
      .def("cache_read", located(&Schedule::cache_read), "source"_a, "scope"_a, "readers"_a,
           "A staged copy of `source`, which `readers` read in its place.")
      .def("pack", located(&Schedule::pack), "source"_a, "axis"_a, "width"_a, "readers"_a,
           "Like `cache_read`, but `axis` is cut into panels of `width`, whose elements are the last axis.")
      .def("clone_in", located(&Schedule::clone_in), "source"_a, "readers"_a,
           "A second stage that computes the same as `source`, which `readers` read in its place.")
      .def("cache_write", located(&Schedule::cache_write), "tensor"_a, "scope"_a,
           "A new stage that takes over the computation and the reduction loops. `tensor` then copies it.")
      .def("rfactor", located(&Schedule::rfactor), "tensor"_a, "axis"_a,
           "A new stage of partial results, with this reduction loop as its first axis.")
      .def(
          "precompute",
          [](const Schedule& self, const std::vector<Tensor>& stages) {
            change_slowly(self, [stages, where = here()](Schedule& draft) { draft.precompute(stages, where); });
          },
          "stages"_a, "Computes these stages now, and keeps their values as constants.")
      .def("trace", &Schedule::trace, "Every primitive that has succeeded on it.")
      .def("tensor_by_number", located(&Schedule::tensor_by_number), "stage"_a, "result"_a = 0,
           "A tensor as a trace names it.")
      .def("__copy__", [](const Schedule& self) { return self; })
      .def("__deepcopy__", [](const Schedule& self, const nb::dict& /*memo*/) { return self; })
      .def("__repr__", printed<Schedule>);
  schedule.attr("__iter__") = nb::none();
  keywords<ScopeOptions>(Option{"capacity", &ScopeOptions::capacity}, Option{"alignment", &ScopeOptions::alignment})
      .def(schedule, "declare_scope", &Schedule::declare_scope, "scope"_a,
           "Gives the caches in a scope a capacity and an alignment, in bytes.");
  keywords<ReplayOptions>(Option{"intrinsics", &ReplayOptions::intrinsics}, Option{"engines", &ReplayOptions::engines})
      .def(
          schedule, "replay",
          +[](const Schedule& self, const Trace& trace, const ReplayOptions& options, Location where) {
            change_slowly(self, [=](Schedule& draft) { draft.replay(trace, options, where); });
          },
          "trace"_a, "Makes the calls of a trace that came from an equal graph. If one fails, nothing changes.");
}

std::string schedule_by_rule(const Schedule& schedule, const AutoScheduleOptions& options, Location where) {
  const size_t earlier_directives = schedule->instructions.size();
  change_slowly(schedule, [=](Schedule& draft) { auto_schedule(draft, options, where); });
  return detail::python_lines(*schedule.trace().shared(), earlier_directives);
}

}  // namespace

void bind_schedules(nb::module_& m) {
  bind_stage(m);
  bind_trace(m);
  bind_schedule(m);
  keywords<AutoScheduleOptions>(
      Option{"cpu", &AutoScheduleOptions::cpu}, Option{"cached", &AutoScheduleOptions::cached},
      Option{"device", &AutoScheduleOptions::device}, Option{"tuned", &AutoScheduleOptions::tuned},
      Option{"threads", &AutoScheduleOptions::threads})
      .def(m, "auto_schedule", schedule_by_rule, "schedule"_a,
           "Schedules every stage that no directive has touched. Gives its choices as Python for a Schedule `s`.");
}

}  // namespace taut::python
