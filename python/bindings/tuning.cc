// The search for schedules, and what taut.dask needs to spread its trials.
#include "onnx/tuning.h"

#include <nanobind/stl/filesystem.h>

#include "autoschedule/search/kept_results.h"
#include "autoschedule/search/tuner.h"
#include "python/bindings/bindings.h"
#include "python/bindings/long_calls.h"
#include "runtime/parallel.h"

namespace taut::python {
namespace {

struct PythonTuneOptions {
  TuneOptions tune;
  std::optional<nb::callable> progress;
  std::optional<nb::object> cluster;
};

// The fields of a TuningProblem, which can be pickled.
nb::tuple fields_of(const detail::TuningProblem& problem) {
  return nb::make_tuple(problem.given, problem.arguments, problem.arrays, problem.threads, problem.has_cold_constants);
}

// The search calls back into Python, so it stays on the caller's thread and looks for signals itself. Whatever is
// raised meanwhile ends it with the best so far, and is raised again once `finish` has taken that.
void search_until_raised(PythonTuneOptions& options,
                         const std::function<void(const TuneOptions&, const detail::TrialFarm*)>& search,
                         const std::function<void()>& finish) {
  std::exception_ptr raised;
  const auto in_python = [&](auto otherwise, const auto& action) {
    const nb::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return raised ? otherwise : action();
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      return otherwise;
    }
  };
  options.tune.progress = [&](const TuneProgress& progress) {
    return in_python(
        false, [&] { return !options.progress || !(*options.progress)(TuneProgress(progress)).is(nb::bool_(false)); });
  };

  nb::object trials;
  if (options.cluster) {
    trials = nb::module_::import_("taut.dask._trials").attr("Trials")(*options.cluster, options.tune.threads);
  }
  const detail::TrialFarm farm{
      [&] { return in_python(size_t{1}, [&] { return nb::cast<size_t>(trials.attr("batch")()); }); },
      [&](const std::shared_ptr<const detail::TuningProblem>& problem, const Trace& best,
          const std::vector<Trace>& traces) {
        return in_python(std::vector(traces.size(), HUGE_VAL), [&] {
          const auto identity = reinterpret_cast<uintptr_t>(problem.get());
          if (!trials.attr("knows")(identity).is(nb::bool_(true))) trials.attr("learn")(identity, fields_of(*problem));
          return nb::cast<std::vector<double>>(trials.attr("time")(identity, best, traces));
        });
      }};
  {
    const WithoutGil released;
    search(options.tune, trials.is_valid() ? &farm : nullptr);
  }
  finish();
  if (raised) std::rethrow_exception(raised);
}

std::string tune_schedule(const Schedule& schedule, const std::vector<Tensor>& arguments, const nb::sequence& inputs,
                          PythonTuneOptions options, Location where) {
  const size_t earlier_directives = schedule->instructions.size();
  std::vector<detail::KernelToTune> kernels{{schedule, arguments, {}}};
  for (const nb::handle input : inputs) kernels[0].inputs.push_back(array_from(input));
  search_until_raised(
      options, [&](const TuneOptions& chosen, auto farm) { detail::tune_kernels(kernels, chosen, farm, where); },
      [&] { *schedule.shared() = std::move(*kernels[0].schedule.shared()); });
  return detail::python_lines(*schedule.trace().shared(), earlier_directives);
}

std::string tune_model(const importer::Session& session, const nb::typed<nb::mapping, nb::str, nb::any>& inputs,
                       PythonTuneOptions options, Location where) {
  std::map<std::string, Array> arrays;
  for (const nb::handle item : inputs.items()) arrays.emplace(string_from(item[0]), array_from(item[1]));
  std::string blocks;
  search_until_raised(
      options,
      [&](const TuneOptions& chosen, auto farm) {
        blocks = detail::tune_session(session, arrays, chosen, farm, where);
      },
      [] {});
  return blocks;
}

struct TrialTimer {
  std::function<double(const Trace&, const Trace&)> time;
};

void bind_trials(nb::module_& m) {
  m.def("_tuned_machine",
        [](int threads) { return std::pair(detail::tuned_cpu(), detail::threads_granted(threads, here())); });
  nb::class_<TrialTimer>(m, "_TrialTimer")
      .def("__init__",
           [](TrialTimer* self, const Schedule& given, const std::vector<Tensor>& arguments, std::vector<Array> arrays,
              int threads, bool has_cold_constants) {
             for (Array& array : arrays) array = array.copy();  // The outputs must be this process's to write.
             new (self) TrialTimer{detail::trial_timer({given, arguments, arrays, threads, has_cold_constants})};
           })
      .def("__call__", [](const TrialTimer& self, const Trace& best, const Trace& trace) {
        const WithoutGil released;
        return self.time(best, trace);
      });
}

}  // namespace

void bind_tuning(nb::module_& m) {
  nb::class_<TuneProgress>(m, "TuneProgress", "How far a search has come.")
      .def_ro("seconds", &TuneProgress::seconds, "Since it began.")
      .def_ro("trials", &TuneProgress::trials, "The schedules that it has compiled and timed.")
      .def_ro("pruned", &TuneProgress::pruned, "Those that it has ruled out before that.")
      .def_ro("automatic_seconds", &TuneProgress::automatic_seconds, "One run under the automatic schedule.")
      .def_ro("best_seconds", &TuneProgress::best_seconds, "One run under the best so far.")
      .def("__repr__", repr_of_fields);

  const auto field = [](auto member) { return [=](PythonTuneOptions& all) -> auto& { return all.tune.*member; }; };
  const auto options = keywords<PythonTuneOptions>(
      Option{"seconds", field(&TuneOptions::seconds)}, Option{"threads", field(&TuneOptions::threads)},
      Option{"progress", &PythonTuneOptions::progress}, Option{"cached", field(&TuneOptions::cached)},
      Option{"seed", field(&TuneOptions::seed)}, Option{"quiet", field(&TuneOptions::quiet)},
      Option{"cluster", &PythonTuneOptions::cluster});
  options.def(
      m, "tune", tune_schedule, "schedule"_a, "arguments"_a, "inputs"_a = nb::tuple(),
      "Schedules every stage that no directive has touched, by timing schedules on this CPU. Gives its choices as\n"
      "Python. `inputs` has a typical array for each input among the `arguments`, or else they are made up.\n\n"
      "`progress` gets a TuneProgress now and then, and ends the search by giving False. `cluster` is a Dask\n"
      "Client whose workers share the trials. After Ctrl-C the schedule has the best so far.");
  auto session = nb::borrow<nb::class_<importer::Session>>(nb::type<importer::Session>());
  options.def(session, "tune", tune_model, "inputs"_a,
              "Searches for faster schedules for these inputs, which this session and later ones then use.");

  using Path = const std::filesystem::path&;
  m.def(
      "export_tuning", [](Path path) { return export_tuning(path, here()); }, "path"_a,
      "Writes all the results that are kept into one file, and gives their number.");
  m.def(
      "import_tuning", [](Path path) { return import_tuning(path, here()); }, "path"_a,
      "Has this process use the results in such a file, and keeps them in the cache folder if there is one.");
  bind_trials(m);
}

}  // namespace taut::python
