// A model for export, where no run can decide anything. Exported for the program, but not part of the API.
#pragma once

#include <taut/importer.h>

#include "onnx/plan.h"

namespace taut::detail {

// As `to_graph`, but sizes may come from data. Its steps are parts without kernels, and sizes from data. The last is a
// part whose outputs are the model's, and the plan's inputs are those that did not become constants.
[[gnu::visibility("default")]] ModelPlan to_plan(const importer::Model& model, const importer::ImportOptions& options);

}  // namespace taut::detail
