// Tuning the kernels of a model.
#pragma once

#include <taut/session.h>

#include "onnx/plan.h"

namespace taut::detail {

class Runner;
struct TrialFarm;

Runner& runner_of(const importer::Session& session);

// Each run of a kernel tells of itself. Only a thread that is about to tune listens.
void note_run_for_tuning(const Part& part, const std::vector<Array>& arrays);

// Session::tune, with a farm that may be null. Exported for Python, but not part of the API.
[[gnu::visibility("default")]] std::string tune_session(const importer::Session& session,
                                                        const std::map<std::string, Array>& inputs, TuneOptions options,
                                                        const TrialFarm* farm, Location where);

}  // namespace taut::detail
