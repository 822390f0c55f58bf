// The arrays that --input names.
#pragma once

#include <taut/importer.h>

#include "cli/commands.h"

namespace taut::cli {

using NamedArrays = std::map<std::string, Array>;

// In the types that the model declares.
NamedArrays load_inputs(const ModelRequest& request, const importer::Model& model);
// The same for a run, which needs each input that has no default.
NamedArrays load_all_inputs(const ModelRequest& request, const importer::Model& model);

}  // namespace taut::cli
