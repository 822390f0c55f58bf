// Small models and files for the tests of the importer and of the taut program.
#pragma once

#include <taut/importer.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnx {
class ModelProto;
}

namespace taut::test {

class WithFiles : public InFolder {
 protected:
  // Takes a graph in ONNX's text syntax, and gives the path.
  std::string write_model(const std::string& graph, int opset = 17,
                          const std::function<void(onnx::ModelProto&)>& change = {}) const;
};

// Under the automatic schedule.
std::vector<Array> outputs_of(const importer::Graph& graph, const std::vector<Array>& inputs);

}  // namespace taut::test
