// Which kernels a model has may depend on its data, and so do their inputs. One run shows both.
#include "onnx/tuning.h"

#include <taut/graph.h>

#include "autoschedule/search/tuner.h"
#include "onnx/runner.h"

namespace taut::detail {
namespace {

// While one lives, it keeps the first run of each kernel on this thread.
class RunListener {
 public:
  RunListener() { present = this; }
  RunListener(const RunListener&) = delete;
  RunListener& operator=(const RunListener&) = delete;
  ~RunListener() { present = nullptr; }

  static inline thread_local RunListener* present = nullptr;
  std::vector<std::pair<Part, std::vector<Array>>> runs;
};

}  // namespace

void note_run_for_tuning(const Part& part, const std::vector<Array>& arrays) {
  if (RunListener::present == nullptr) return;
  auto& runs = RunListener::present->runs;
  if (std::ranges::none_of(runs, [&](const auto& run) { return run.first.kernel.same_as(part.kernel); })) {
    runs.emplace_back(part, arrays);
  }
}

std::string tune_session(const importer::Session& session, const std::map<std::string, Array>& inputs,
                         TuneOptions options, const TrialFarm* farm, Location where) {
  Runner& runner = runner_of(session);
  const PartOptions& parts = runner.options().parts;
  if (parts.has_state) {
    refuse(where, {.cause = "a session with state cannot be tuned", .hint = "tune one without it"});
  }
  if (parts.device != Device::cpu) {
    refuse(where,
           {.cause = "only a session on the CPU can be tuned", .hint = "run it as it is, or tune one for the CPU"});
  }
  if (!options.cached || (options.threads != 0 && options.threads != parts.threads)) {
    refuse(where, {.cause = "a session tunes on its own threads, and finds the results in the cache",
                   .hint = "give the threads to the session, and leave `cached` as it is"});
  }
  options.threads = parts.threads;

  std::vector<KernelToTune> kernels;
  {
    RunListener listener;  // NOLINT(misc-const-correctness): the run changes it.
    session.run_any({inputs.begin(), inputs.end()});
    for (const auto& [part, arrays] : listener.runs) {
      const std::vector<Tensor> outputs = graph::optimize(part.outputs, {.winograd = parts.winograd}, where);
      std::vector<Tensor> arguments = part.inputs;
      arguments.insert(arguments.end(), part.carriers.begin(), part.carriers.end());
      const std::vector<Array> given(arrays.begin(), arrays.begin() + std::ssize(arguments));
      arguments.insert(arguments.end(), outputs.begin(), outputs.end());
      kernels.push_back({Schedule(outputs, where), arguments, given});
    }
  }
  runner.forget_plans();
  tune_kernels(kernels, options, farm, where);
  std::string blocks;
  for (const KernelToTune& kernel : kernels) blocks += kernel.schedule.trace().as_cpp();
  return blocks;
}

}  // namespace taut::detail
