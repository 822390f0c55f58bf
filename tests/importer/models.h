// Small models and files for the tests of the importer and of the taut program.
#pragma once

#include <taut/importer.h>

#include <filesystem>
#include <string>
#include <vector>

#include "cli/scratch_folder.h"
#include "tests/support/testing.h"

namespace onnx {
class ModelProto;
}

namespace taut::test {

// Each test has a folder of its own.
class WithFiles : public ::testing::Test {
 protected:
  std::string path(const std::string& name) const { return folder_ / name; }
  // These give the path.
  std::string write(const std::string& name, const std::string& bytes) const;
  // A graph in ONNX's text syntax.
  std::string write_model(const std::string& graph, int opset = 17,
                          const std::function<void(onnx::ModelProto&)>& change = {}) const;

 private:
  cli::ScratchFolder folder_;
};

std::string contents_of(const std::filesystem::path& path);

// Under the automatic schedule.
std::vector<Array> outputs_of(const importer::Graph& graph, const std::vector<Array>& inputs);

}  // namespace taut::test
