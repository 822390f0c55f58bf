// The regions of a schedule, their proof and their explanation.
#include <taut/explain.h>

#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"

namespace taut::python {
namespace {

// An Explanation that can draw its picture when a notebook asks.
struct Report : Explanation {
  Schedule schedule;
  ExplainOptions options;
};

// The sizes come as a dict, or as the pairs that C++ has.
struct Request {
  nb::object sizes = nb::dict();
  ExplainOptions options;

  ExplainOptions with_sizes() const {
    ExplainOptions all = options;
    for (const nb::handle pair : nb::isinstance<nb::dict>(sizes) ? sizes.attr("items")() : sizes) {
      all.sizes.emplace_back(expr_from(pair[0]), nb::cast<int64_t>(nb::int_(pair[1])));
    }
    return all;
  }
};

std::string page_of(const Schedule& schedule, const ExplainOptions& options) {
  return interruptibly([=, where = here()] { return explain_as_html(schedule, options, where); });
}

// The page has styles of its own, so it goes in a frame.
nb::object picture_of(const Report& report) {
  const nb::object page = nb::module_::import_("html").attr("escape")(page_of(report.schedule, report.options));
  return nb::str(R"(<iframe srcdoc="{}" style="width: 100%; height: 40em; border: 0"></iframe>)").format(page);
}

void bind_regions(nb::module_& m) {
  nb::class_<Region>(m, "Region", "The storage of one stage. Each figure is the largest over all iterations.")
      .def(
          "extents", [](const Region& self) { return Shape(self.extents()); }, "One per axis of the tensor.")
      .def(
          "strides", [](const Region& self) { return Shape(self.strides()); }, "In elements, one per axis.")
      .def("allocated_elements", &Region::allocated_elements, "The size of the buffer, padding included.")
      .def("is_box", &Region::is_box, "Whether it holds one interval per axis, and not slots.")
      .def("__repr__", [](const Region& self) {
        return nb::str("<taut.Region {} of {}, {} elements>")
            .format(self.is_box() ? "box" : "slots", Shape(self.extents()), self.allocated_elements());
      });
  nb::class_<Bounds>(m, "Bounds", "The regions of all stages.")
      .def("region", located(&Bounds::region), "tensor"_a, "The region of one stage. An inlined stage has none.")
      .def("__repr__", printed<Bounds>);
  keywords<BoundOptions>(Option{"operation_limit", &BoundOptions::operation_limit})
      .def(
          m, "infer_bound",
          +[](const Schedule& schedule, const BoundOptions& options) {
            return interruptibly([=] { return infer_bound(schedule, options); });
          },
          "schedule"_a, "Judges the finished schedule, and works out what each stage holds and computes.");
}

template <class Subject>
Verification verify(const Subject& subject, const VerifyOptions& options) {
  return interruptibly([=] { return verify_bounds(subject, options); });
}

void bind_proofs(nb::module_& m) {
  nb::class_<Verification>(m, "Verification", "What became of the claim that every read finds its element.")
      .def_ro("proved_reads", &Verification::proved_reads, "The reads for which it is proved.")
      .def_ro("counterexamples", &Verification::counterexamples, "One line per fault.")
      .def_ro("undecided", &Verification::undecided, "One line per claim that was neither proved nor refuted.")
      .def_ro("out_of_operations", &Verification::out_of_operations, "How many a larger limit might decide.")
      .def("proved", &Verification::proved, "Whether every claim is proved.")
      .def("__repr__", printed<Verification>);
  const auto limit = keywords<VerifyOptions>(Option{"operation_limit", &VerifyOptions::operation_limit});
  limit.def(m, "verify_bounds", verify<Schedule>, "schedule"_a, "Proves with isl that every read lies in its region.");
  limit.def(m, "verify_bounds", verify<Bounds>, "bounds"_a, "The same for regions that are already inferred.");
}

void bind_explanations(nb::module_& m) {
  using Stage = StageExplanation;
  nb::class_<Stage>(m, "StageExplanation", "What one stage costs, in elements, and why.")
      .def_ro("tensor", &Stage::tensor, "The stage.")
      .def_ro("computed_at", &Stage::computed_at, "\"root\", or a loop such as \"C.i_outer\".")
      .def_ro("iterations", &Stage::iterations, "How often that loop runs.")
      .def_ro("held", &Stage::held, "The size of its buffer.")
      .def_ro("most_read", &Stage::most_read, "The most distinct elements that one iteration reads.")
      .def_ro("computed", &Stage::computed, "Summed over all iterations.")
      .def_ro("read", &Stage::read, "The distinct elements that an iteration reads, summed likewise.")
      .def_ro("recompute_factor", &Stage::recompute_factor, "`computed`, over the elements that the whole run reads.")
      .def_ro("sampled", &Stage::sampled, "The work limit was reached, so all but `held` are estimates.")
      .def_ro("depends_on_data", &Stage::depends_on_data, "Data or floats decide what is read.")
      .def_ro("reasons", &Stage::reasons, "Which reads and which loops made each extent.")
      .def_ro("accesses", &Stage::accesses, "At root on a GPU: what a few of its blocks do on the simulated device.")
      .def("__repr__", repr_of_fields);
  nb::class_<WorkWarning>(m, "WorkWarning", "A stage that computes many times what is read of it.")
      .def_ro("tensor", &WorkWarning::tensor, "The stage.")
      .def_ro("factor", &WorkWarning::factor, "The elements that it computes, over those that are read.")
      .def_ro("place", &WorkWarning::place, "The line of the directive at fault.")
      .def_ro("cause", &WorkWarning::cause, "That directive, and why it multiplies the work.")
      .def_ro("hint", &WorkWarning::hint, "A way out.")
      .def("__repr__", repr_of_fields);
  nb::class_<Report>(m, "Explanation", "What a whole schedule costs. A notebook shows its pictures.")
      .def_ro("stages", &Report::stages, "Every stage that is neither an input nor inlined, producers first.")
      .def_ro("warnings", &Report::warnings, "The stages whose work the schedule multiplies, the worst first.")
      .def(
          "stage", [](const Report& self, const Tensor& tensor) { return self.stage(tensor); }, "tensor"_a,
          "The entry of one tensor.")
      .def("_repr_html_", picture_of)
      .def("__repr__", [](const Report& self) { return printed<Explanation>(self); });

  const auto request = keywords<Request>(
      Option{"sizes", &Request::sizes},
      Option{"work_limit", [](Request& all) -> auto& { return all.options.work_limit; }},
      Option{"operation_limit", [](Request& all) -> auto& { return all.options.bounds.operation_limit; }});
  request.def(
      m, "explain",
      +[](const Schedule& schedule, const Request& given, Location where) {
        return interruptibly(
            [=, options = given.with_sizes()] { return Report{explain(schedule, options, where), schedule, options}; });
      },
      "schedule"_a, "Counts what each stage holds, computes and reads. `sizes` maps each `size_var` to a value.");
  request.def(
      m, "explain_as_html",
      +[](const Schedule& schedule, const Request& given) { return page_of(schedule, given.with_sizes()); },
      "schedule"_a, "The same as one self-contained page, with pictures of each stage's footprint.");
}

}  // namespace

void bind_bounds(nb::module_& m) {
  bind_regions(m);
  bind_proofs(m);
  bind_explanations(m);
}

}  // namespace taut::python
