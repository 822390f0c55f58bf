#include "tests/onnx/models.h"

#include <fmt/format.h>
#include <onnx/defs/parser.h>

namespace taut::test {

std::string WithFiles::write_model(const std::string& graph, int opset,
                                   const std::function<void(onnx::ModelProto&)>& change) const {
  onnx::ModelProto model;
  const std::string text = fmt::format(R"(<ir_version: 8, opset_import: ["" : {}, "my" : 1]> g {})", opset, graph);
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  if (change) change(model);
  return write("models/model.onnx", model.SerializeAsString());
}

std::vector<Array> outputs_of(const importer::Graph& graph, const std::vector<Array>& inputs) {
  Schedule s(graph.outputs);
  auto_schedule(s);
  const std::vector<Array> arrays = graph.with_outputs(inputs);
  build(s, graph.arguments()).run(arrays);
  return {arrays.begin() + std::ssize(inputs), arrays.end()};
}

}  // namespace taut::test
