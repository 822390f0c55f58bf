// ONNX's own tests: models with recorded inputs and outputs.
#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <cmath>

#include "onnx/model.h"
#include "tests/onnx/models.h"

namespace taut::test {
namespace {

using namespace importer;
namespace fs = std::filesystem;

Array tensor_in(const fs::path& path) {
  onnx::TensorProto tensor;
  EXPECT_TRUE(tensor.ParseFromString(contents_of(path))) << path;
  return detail::array_of(tensor, path);
}

// It uses only the built-in operators, on tensors of numbers or booleans other than bf16.
bool is_in_scope(const fs::path& file) {
  static const std::string operators =
      " Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv"
      " Cos DequantizeLinear Div Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm"
      " GlobalAveragePool Greater GreaterOrEqual Identity LayerNormalization LeakyRelu Less LessOrEqual Log"
      " LogSoftmax MatMul Max MaxPool Min Mod Mul Neg Not Or Pad Pow QuantizeLinear Range Reciprocal ReduceMax"
      " ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape ScatterElements ScatterND Shape Sigmoid Sin Size"
      " Slice Softmax Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Unsqueeze Where ";
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(contents_of(file))) << file;
  const auto is_numeric = [](const onnx::ValueInfoProto& value) {
    const int type = value.type().tensor_type().elem_type();
    return type != onnx::TensorProto::UNDEFINED && type != onnx::TensorProto::STRING &&
           type != onnx::TensorProto::BFLOAT16;
  };
  const auto is_built_in = [](const onnx::NodeProto& node) {
    return operators.find(" " + node.op_type() + " ") != std::string::npos;
  };
  return std::ranges::all_of(model.graph().node(), is_built_in) &&
         std::ranges::all_of(model.graph().input(), is_numeric) &&
         std::ranges::all_of(model.graph().output(), is_numeric);
}

// With the tolerances of ONNX's runner.
void expect_recorded_outputs(const fs::path& folder) {
  const Model model = read_onnx(folder / "model.onnx");
  const fs::path data = folder / "test_data_set_0";
  ImportOptions options;
  for (const Input& input : model.inputs()) {
    if (!input.has_default) {
      options.samples.emplace(input.name, tensor_in(data / fmt::format("input_{}.pb", options.samples.size())));
    }
  }
  const Graph graph = to_graph(model, options);
  std::vector<Array> inputs;
  for (const Tensor& input : graph.inputs) inputs.push_back(options.samples.at(input.name()));
  for (int k = 0; const Array& output : outputs_of(graph, inputs)) {
    const Array recorded = tensor_in(data / fmt::format("output_{}.pb", k++));
    ASSERT_EQ(output.dtype(), recorded.dtype());
    ASSERT_EQ(output.shape(), recorded.shape());
    if (!is_float(output.dtype())) {
      ASSERT_EQ(first_difference(output, recorded), std::nullopt);
    }
    const std::vector<double> expected = numbers_of(recorded);
    for (size_t n = 0; const double actual : numbers_of(output)) {
      const double wanted = expected[n++];
      if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) continue;
      ASSERT_TRUE(std::isfinite(wanted)) << actual;
      ASSERT_NEAR(actual, wanted, 1e-7 + (1e-3 * std::abs(wanted))) << "element " << n - 1 << " of output " << k - 1;
    }
  }
}

int run_suite(const std::string& suite) {
  int count = 0;
  for (const fs::path& folder : fs::directory_iterator(fs::path(ONNX_TEST_DATA) / suite)) {
    if (!is_in_scope(folder / "model.onnx")) continue;
    SCOPED_TRACE(folder.filename().string());
    EXPECT_NO_THROW(expect_recorded_outputs(folder));
    ++count;
  }
  return count;
}

TEST(OnnxSuite, NodeTestsOfTheBuiltInOperatorsPass) { EXPECT_GE(run_suite("node"), 491); }

TEST(OnnxSuite, ModelsOfEarlyOpsetsPass) {
  EXPECT_GE(run_suite("pytorch-converted") + run_suite("pytorch-operator") + run_suite("simple"), 108);
}

}  // namespace
}  // namespace taut::test
