// Small models, written in ONNX's text syntax.
#include <fmt/format.h>
#include <onnx/onnx_pb.h>
#include <sys/stat.h>

#include <map>
#include <thread>

#include "tests/onnx/models.h"

namespace taut::test {
namespace {

using namespace importer;
using enum DType;
namespace fs = std::filesystem;

class Importer : public WithFiles {
 protected:
  Graph imported(const std::string& graph, int opset = 17, const ImportOptions& options = {}) const {
    return to_graph(read_onnx(write_model(graph, opset)), options);
  }
  std::vector<double> result(const std::string& graph, int opset, const std::vector<Array>& inputs) const {
    return numbers_of(outputs_of(imported(graph, opset), inputs)[0]);
  }

  // y = x + w, with w = (1, 2) at an offset of 4 bytes in a file.
  std::string with_external_data(const std::string& location, const std::string& length = "8") const {
    return write_model(
        "(float[2] x) => (float[2] y) <float[2] w = {0, 0}> { y = Add(x, w) }", 17, [&](onnx::ModelProto& model) {
          onnx::TensorProto& w = *model.mutable_graph()->mutable_initializer(0);
          w.clear_float_data();
          w.set_data_location(onnx::TensorProto::EXTERNAL);
          for (const auto& [key, value] :
               std::map<std::string, std::string>{{"location", location}, {"offset", "4"}, {"length", length}}) {
            w.add_external_data()->set_key(key);
            w.mutable_external_data()->rbegin()->set_value(value);
          }
        });
  }
  const std::string weights_{"skip\0\0\x80\x3f\0\0\0\x40", 12};
};

TEST_F(Importer, FoldsShapeArithmeticOverSymbolicSizes) {
  const std::string text = R"((float[n, m, 2] x) => (float[a, b] y) <int64[1] zero = {0}, int64[1] rest = {-1}> {
    shape = Shape(x)  rows = Gather(shape, zero)  count = ReduceProd(shape)  columns = Div(count, rows)
    both = Concat<axis = 0>(columns, rest)  is_open = Equal(both, rest)  target = Where(is_open, rows, both)
    y = Reshape(x, target) })";
  const Graph graph = imported(text);
  EXPECT_EQ(graph::tensors(graph.outputs).size(), 2);
  for (const int64_t n : {1, 3}) {
    const Array y = outputs_of(graph, {counting(f32, {n, 5, 2})})[0];
    EXPECT_EQ(first_difference(y, counting(f32, {10, n})), std::nullopt);
  }
  EXPECT_EQ(imported(text, 17, {.sizes = {{"n", 4}, {"m", 3}}}).outputs[0].shape()[0].as_int(), 6);
  EXPECT_REFUSED(imported(text, 17, {.sizes = {{"k", 4}}}), "no input has a dimension named \"k\"", "m, n");
  EXPECT_REFUSED(graph.with_outputs({counting(f32, {3})}), "\"x\" has the shape (n, m, 2), but is given (3)");
}

TEST_F(Importer, FoldsShapesThatGoThroughFloats) {
  const std::string text = R"((float[n] x) => (float[m] y) <float half = {0.5}, int64[1] zero = {0}> {
    shape = Shape(x)  real = Cast<to = 1>(shape)  part = Mul(real, half)  up = Ceil(part)  end = Cast<to = 7>(up)
    y = Slice(x, zero, end) })";
  EXPECT_EQ(imported(text, 17, {.sizes = {{"n", 5}}}).outputs[0].shape()[0].as_int(), 3);
  EXPECT_THAT(result(text, 17, {counting(f32, {5})}), ElementsAre(0, 1, 2));
}

TEST_F(Importer, BindsAnInputThatDecidesAShapeAndNoOther) {
  const std::string text =
      R"((int64[5000] lengths, float[1] x) => (float[n] y) { most = ReduceMax(lengths)  y = Expand(x, most) })";
  EXPECT_REFUSED(imported(text), "the input \"lengths\": its values decide a shape", "--input");
  const Graph graph = imported(text, 17, {.samples = {{"lengths", counting(i64, {5000})}, {"x", filled(f32, {1}, 7)}}});
  ASSERT_EQ(graph.inputs.size(), 1);
  EXPECT_EQ(first_difference(outputs_of(graph, {filled(f32, {1}, 2)})[0], filled(f32, {4999}, 2)), std::nullopt);
}

TEST_F(Importer, RefusesSamplesThatDoNotFit) {
  const std::string text = "(float[n, 2] a, float[n] b) => (float[n] y) { y = Neg(b) }";
  EXPECT_REFUSED(imported(text, 17, {.samples = {{"a", Array({3, 3}, f32)}}}),
                 "\"a\" takes f32 (n, 2), but is given f32 (3, 3)");
  EXPECT_REFUSED(imported(text, 17, {.samples = {{"b", Array({3}, i32)}}}), "is given i32 (3)");
  EXPECT_REFUSED(imported(text, 17, {.sizes = {{"n", 3}}, .samples = {{"b", Array({4}, f32)}}}), "n is 3 elsewhere");
  EXPECT_REFUSED(imported(text, 17, {.samples = {{"c", Array({3}, f32)}}}), "no input \"c\"", "a, b");
}

TEST_F(Importer, OneNameMayStandForUnrelatedDimensions) {
  const Array x = counting(f32, {2, 3});
  for (const std::string name : {"None", "unk", "n"}) {
    const std::string text = fmt::format("(float[{0}, {0}] x) => (float[a, b] y) {{ y = Abs(x) }}", name);
    const Graph graph = name == "n" ? imported(text, 17, {.samples = {{"x", x}}}) : imported(text);
    EXPECT_EQ(first_difference(outputs_of(graph, {x})[0], x), std::nullopt);
  }
}

TEST_F(Importer, PassesOverNodesThatLeadToNoOutput) {
  EXPECT_THAT(
      result("(float[2] x) => (float[2] y) { a = Unheard(x, nothing)  y = Neg(x) }", 17, {counting(f32, {2}, 1)}),
      ElementsAre(-1, -2));
}

TEST_F(Importer, TakesTheHighestOpsetOfADomain) {
  const auto add_opset = [](onnx::ModelProto& model) {
    model.add_opset_import()->set_domain("ai.onnx");
    model.mutable_opset_import()->rbegin()->set_version(13);
  };
  const Model model =
      read_onnx(write_model("(float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax(x) }", 11, add_opset));
  EXPECT_THAT(numbers_of(outputs_of(to_graph(model), {Array({1, 2, 2}, f32)})[0]), Each(0.5));
}

TEST_F(Importer, GivesNoticeOfANewerOpsetAndOfAWronglyDeclaredShape) {
  std::vector<std::string> notices;
  const Graph graph = imported(R"((float[1, 1, 5] x) => (float[1, 1, 4] y) {
                                 y = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x) })",
                               99, {.notice = [&](const std::string& text) { notices.push_back(text); }});
  EXPECT_THAT(numbers_of(outputs_of(graph, {counting(f32, {1, 1, 5}, 1)})[0]), ElementsAre(1, 3, 5));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("opset 99 is newer"),
                                   HasSubstr("declared as f32 (1, 1, 4), but the nodes make it f32 (1, 1, 3)")));
}

TEST_F(Importer, NamesEachMissingOperatorOnce) {
  std::string nodes;
  for (int k = 0; k < 200; ++k) nodes += fmt::format("x{} = {}(x{}) ", k + 1, k % 4 == 0 ? "Unheard" : "my.Own", k);
  try {
    imported("(float[2] x0) => (float[2] x200) {" + nodes + "}");
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.state(),
              "Unheard node \"x1\" (opset 17): the operator is not supported (50 nodes)\n"
              "  my.Own node \"x2\" (opset 1): the operator is not supported (150 nodes)");
  }
}

TEST_F(Importer, GivesEachOutputATensorOfItsOwnName) {
  const Graph graph = imported(
      "(float[2] x) => (float[2] x, float[2] w, float[2] y, float[2] z) <float[2] w = {5, 6}> {"
      " y = Neg(x)  z = Identity(y) }");
  std::vector<std::string> names;
  std::vector<double> last;
  for (const Tensor& output : graph.outputs) names.push_back(output.name());
  for (const Array& array : outputs_of(graph, {counting(f32, {2})})) last.push_back(numbers_of(array)[1]);
  EXPECT_THAT(names, ElementsAre("x", "w", "y", "z"));
  EXPECT_THAT(last, ElementsAre(1, 6, -1, -1));
}

TEST_F(Importer, NarrowsIndices) {
  const Graph graph = imported(
      "(float[4, 9] x) => (float[4, 1] y) { best = ArgMax<axis = 1>(x)  y = GatherElements<axis = 1>(x, best) }");
  EXPECT_EQ(operation_of(graph.outputs[0]).inputs.at(1).dtype(), i32);
}

// The packaged tests end at opset 17.
TEST_F(Importer, FollowsOpsets18To21) {
  const Array x = counting(f32, {2, 2}, 1);
  const auto of_x = [&](const std::string& rest, int opset) {
    return result("(float[2, 2] x) => (float[a, b] y) " + rest, opset, {x});
  };
  EXPECT_THAT(of_x("<int64[1] axes = {0}> { y = ReduceMean(x, axes) }", 18), ElementsAre(2, 3));
  EXPECT_THAT(of_x("{ y = ReduceMax<noop_with_empty_axes = 1>(x) }", 18), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(of_x("<int64[2] pads = {1, 0}, int64[1] axes = {-1}, float v = {0}> { y = Pad<mode = \"wrap\">(x, pads, "
                   "v, axes) }",
                   19),
              ElementsAre(2, 1, 2, 4, 3, 4));
  EXPECT_THAT(
      of_x("<int64[1, 2] at = {1, 1}, float[1, 2] v = {9, 0}> { y = ScatterElements<reduction = \"max\">(x, at, v) }",
           18),
      ElementsAre(1, 2, 9, 4));
  EXPECT_THAT(result("(float[7] x) => (float[1] c) { a, b, c = Split<num_outputs = 3>(x) }", 18, {counting(f32, {7})}),
              ElementsAre(6));
  EXPECT_THAT(
      result("(float[1, 1, 4] x) => (float[1, 1, 2] y) { y = AveragePool<kernel_shape = [2], dilations = [2]>(x) }", 19,
             {counting(f32, {1, 1, 4})}),
      ElementsAre(1, 2));
  EXPECT_THAT(result("(float[1, 3] x) => (int8[1, 3] y) <float[1, 2] s = {2, 4}> {"
                     " y = QuantizeLinear<block_size = 2, output_dtype = 3>(x, s) }",
                     21, {array_of(f32, {1, 3}, {-8, 5, 8})}),
              ElementsAre(-4, 2, 2));
  EXPECT_THAT(
      result(
          "(int8[1, 3] x) => (float[1, 3] y) <float[1, 2] s = {2, 4}> { y = DequantizeLinear<block_size = 2>(x, s) }",
          21, {counting(i8, {1, 3}, 1)}),
      ElementsAre(2, 4, 12));
}

TEST_F(Importer, KeepsToTheSpecificationAtItsEdges) {
  EXPECT_THAT(result("(float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax(x) }", 11, {Array({1, 2, 2}, f32)}),
              Each(0.25));
  EXPECT_THAT(result("(int32[2] x) => (int32[2] y) <int32 d = {2}> { y = Div(x, d) }", 17, {vector_of(i32, {-7, 7})}),
              ElementsAre(-3, 3));
  EXPECT_THAT(result("(int32[2] x) => (int32[1] y) { y = ReduceMean(x) }", 17, {vector_of(i32, {-7, 2})}),
              ElementsAre(-2));
  EXPECT_THAT(result("(float[4] x) => (float[5] y) <int64[2] pads = {-1, 2}> { y = Pad<mode = \"wrap\">(x, pads) }", 19,
                     {counting(f32, {4})}),
              ElementsAre(1, 2, 3, 1, 2));
  const Graph power = imported("(int64[1] x) => (int64[1] y) <int64 e = {39}> { y = Pow(x, e) }");
  EXPECT_EQ(outputs_of(power, {filled(i64, {1}, 3)})[0].values<int64_t>()[0], 4052555153018976267);
}

TEST_F(Importer, MultipliesOutASmallConstantPower) {
  for (const std::string type : {"float", "int64"}) {
    const std::string text = "(float[2] x) => (float[2] y) <" + type + " e = {3}> { y = Pow(x, e) }";
    EXPECT_THAT(result(text, 17, {vector_of(f32, {-2, 0.5})}), ElementsAre(-8, 0.125));
    const Graph graph = imported(text);
    EXPECT_THAT(printed(lower(Schedule(graph.outputs), {graph.inputs[0], graph.outputs[0]})), Not(HasSubstr("pow(")));
  }
}

TEST_F(Importer, GivesAMaxPoolsIndicesWhereItsPaddingDependsOnASize) {
  const std::string text = R"((float[1, 1, n] x) => (int64[1, 1, m] at) {
    y, at = MaxPool<kernel_shape = [2], strides = [2], auto_pad = "SAME_LOWER">(x) })";
  EXPECT_THAT(result(text, 17, {array_of(f32, {1, 1, 4}, {1, 5, 7, 2})}), ElementsAre(1, 2));
  EXPECT_THAT(result(text, 17, {array_of(f32, {1, 1, 5}, {1, 5, 7, 2, 3})}), ElementsAre(0, 2, 4));
}

TEST_F(Importer, ArithmeticOnExtentsNeverWraps) {
  EXPECT_REFUSED(
      imported("(float[2, 3] x) => (float[a, b] y) <int64[2] by = {1, 6148914691236517206}> { y = Tile(x, by) }"),
      "Tile node \"y\"", "beyond the limit");
  EXPECT_REFUSED(imported("(float[2, 3] x) => (float[a, b] y)"
                          " <int64[4] by = {0, 9223372036854775807, 0, 9223372036854775807}> { y = Pad(x, by) }"),
                 "Pad node \"y\"", "beyond the limit");
  EXPECT_THAT(result("() => (int64[n] y) <int64 low = {-9223372036854775807}, int64 high = {9223372036854775807}> {"
                     " y = Range(low, high, high) }",
                     17, {}),
              ElementsAre(-0x1p63, 0));

  const Graph tiled =
      imported("(float[n, 0] x) => (float[a, b] y) <int64[2] by = {4294967296, 1}> { y = Tile(x, by) }");
  EXPECT_REFUSED(tiled.with_outputs({Array({int64_t{1} << 32, 0}, f32)}), "does not fit in i64");

  // The sum fits in the type, and the count does not.
  const Array sparse({257}, u8);
  sparse.values<uint8_t>()[0] = 255;
  EXPECT_THAT(result("(uint8[257] x) => (uint8[1] y) { y = ReduceMean(x) }", 17, {sparse}), ElementsAre(0));
}

TEST_F(Importer, NamesAllThatIsUnsupportedAtOnce) {
  EXPECT_REFUSED(
      imported(
          R"((float[2] x) => (float[2] c, float[2] d, float[2] e, float[2] f, float[2] h) <int64[2] pads = {0, 0}> {
                   a = Unheard(x)  b = my.Swish(a)  c = Relu<slope = 1>(b)  d = Cast<to = 8>(x)  e = Pad<mode = "mirror">(x, pads)
                   f = Abs(x, x)  g, h = Neg(x) })"),
      "Unheard node \"a\" (opset 17): the operator is not supported", "my.Swish node \"b\" (opset 1)",
      "Relu node \"c\" (opset 17): the attribute \"slope\"", "Cast node \"d\" (opset 17): the element type STRING",
      "\"mirror\"", "its input 1 is not supported", "its output 1 is not supported", "Adding an operator");
  EXPECT_REFUSED(imported("(string[2] x) => (float[2] y) { y = Cast<to = 1>(x) }"),
                 "the input \"x\": the element type STRING");
}

TEST_F(Importer, TakesTheUsersOperatorsFirst) {
  const Converter scale{
      [](const Node& node) { return std::vector{op::multiply(node.input(0), node.attribute<double>("by", 10))}; },
      {"by"}};
  const Graph graph = imported("(float[2] x) => (float[2] y) { a = my.Scale<by = 3.0>(x)  y = Relu(a) }", 17,
                               {.operators = {{"my.Scale", scale}, {"Relu", scale}}});
  EXPECT_THAT(numbers_of(outputs_of(graph, {vector_of(f32, {-1, 2})})[0]), ElementsAre(-30, 60));
}

// The place of the Error that a run on these inputs throws.
std::string place_of_failure(const Graph& graph, const std::vector<Array>& inputs) {
  try {
    outputs_of(graph, inputs);
  } catch (const Error& error) {
    return error.place().text();
  }
  return "nothing failed";
}

TEST_F(Importer, ACheckThatFailsAtRunTimeNamesItsNode) {
  const Array two({2}, f32), three({3}, f32);
  EXPECT_EQ(place_of_failure(imported("(float[n] a, float[m] b) => (float[n] y) { s = Add(a, b)  y = Relu(s) }"),
                             {two, three}),
            "Add node \"s\" (opset 17)");
  const Graph gather = imported("(float[n] x, int64[1] at) => (float[1] y) { g = Gather(x, at)  y = Neg(g) }");
  for (const double index : {2.0, 0x1p40}) {  // Out of range, and too large for the i32 that it is narrowed to.
    EXPECT_EQ(place_of_failure(gather, {two, vector_of(i64, {index})}), "Gather node \"g\" (opset 17)");
  }
  const Graph crop =
      imported("(float[n] x) => (float[1] y) <int64[2] pads = {-3, 0}> { p = Pad(x, pads)  y = ReduceMax(p) }");
  EXPECT_EQ(place_of_failure(crop, {two}), "Pad node \"p\" (opset 17)");
}

TEST_F(Importer, WhatAUsersConverterDefinesHasTheNodesNameAndPlace) {
  Tensor checked;
  const Converter pick{[&](const Node& node) {
    const Tensor x = node.input(0), at = node.input(1);
    checked = compute({1}, [&](Expr i) { return require(at(i) >= 0, at(i), "{} is negative", {at(i)}); }, "checked");
    return std::vector{compute({1}, [&](Expr i) { return x(checked(i)); })};
  }};
  const Graph graph = imported("(float[2] x, int32[1] at) => (float[1] y) { y = my.Pick(x, at) }", 17,
                               {.operators = {{"my.Pick", pick}}});
  EXPECT_EQ(checked.name(), "y.checked");
  EXPECT_TRUE(operation_of(graph.outputs[0]).inputs.at(0).same_as(checked));
  for (const double index : {-1, 2}) {  // The check that it wrote, and the one that its read implies.
    EXPECT_EQ(place_of_failure(graph, {Array({2}, f32), vector_of(i32, {index})}), "my.Pick node \"y\" (opset 1)");
  }
}

TEST_F(Importer, AnErrorHasTheModelAsItsPlaceAndAHintOnlyForWhatTautLacks) {
  const auto error_of = [&](const std::string& graph) {
    try {
      imported(graph);
    } catch (const Error& error) {
      return error;
    }
    return Error("nothing failed");
  };
  const Error wrong = error_of("(float[2] supported, float[3] z) => (float[2] y) { y = Add(supported, z) }");
  EXPECT_EQ(wrong.place().text(), path("models/model.onnx"));
  EXPECT_THAT(wrong.state(), testing::StartsWith("Add node \"y\" (opset 17): add: the shapes do not broadcast"));
  EXPECT_EQ(wrong.hint(), "");
  EXPECT_THAT(error_of("(float[2] x) => (float[2] y) { y = Unheard(x) }").hint(), HasSubstr("add a Converter"));
}

TEST_F(Importer, RefusesInconsistentModels) {
  const auto with_nodes = [&](const std::string& nodes) {
    imported("(float[2] x, float[3] z) => (float[2] y) {" + nodes + "}");
  };
  EXPECT_NO_THROW(with_nodes("y = Neg(a)  a = Abs(x)"));
  EXPECT_REFUSED(with_nodes("y = Neg(a)  a = Add(x, a)"), "cycle", "Add node \"a\"");
  EXPECT_REFUSED(with_nodes("y = Neg(a)"), "reads \"a\", which nothing defines");
  EXPECT_REFUSED(with_nodes("y = Neg(x)  y = Abs(x)"), "\"y\" is defined twice");
  EXPECT_REFUSED(with_nodes("a = Neg(x)"), "nothing defines the output \"y\"");
  EXPECT_REFUSED(with_nodes("y = Add(x, z)"), "Add node \"y\" (opset 17): add: the shapes do not broadcast");
  EXPECT_REFUSED(with_nodes("y = Add(x)"), "its input 1 is missing");
  EXPECT_REFUSED(with_nodes("y = Softmax<axis = 1.0>(x)"), "\"axis\" is a float, and must be an int");
  EXPECT_REFUSED(with_nodes("y = Shape(z)"), "declared as f32 (2), but the nodes make it i64 (1)");
  EXPECT_REFUSED(imported("() => (float[3] w) <float[3] w = {1, 2}> {}"),
                 "the initializer \"w\": its shape has 3 elements");
}

TEST_F(Importer, RefusesEveryTruncationOfAModel) {
  const std::string bytes =
      contents_of(write_model("(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }", 17,
                              [](onnx::ModelProto& model) { model.mutable_opset_import()->RemoveLast(); }));
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_REFUSED(to_graph(read_onnx(write("cut.onnx", bytes.substr(0, length)))), "cut.onnx: ") << length;
  }
  EXPECT_REFUSED(read_onnx(path("none.onnx")), "No such file");
  EXPECT_REFUSED(read_onnx(write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\n")), "git lfs pull");
}

TEST_F(Importer, ReadsExternalDataInTheModelsFolderOnly) {
  write("models/data/w.bin", weights_);
  write("models/short.bin", weights_.substr(0, 11));
  fs::create_symlink(write("outside.bin", weights_), path("models/link.bin"));
  const Graph graph = to_graph(read_onnx(with_external_data("data/w.bin")));
  EXPECT_THAT(numbers_of(outputs_of(graph, {filled(f32, {2}, 10)})[0]), ElementsAre(11, 12));
  for (const std::string& location : {std::string("../outside.bin"), path("outside.bin"), std::string("link.bin")}) {
    EXPECT_REFUSED(read_onnx(with_external_data(location)), "outside the model's folder");
  }
  EXPECT_REFUSED(read_onnx(with_external_data("none.bin")), "none.bin is missing");
  EXPECT_REFUSED(read_onnx(with_external_data("short.bin")), "short.bin is cut short");
  EXPECT_REFUSED(read_onnx(with_external_data("data/w.bin", "4")), "takes 8 bytes, but its external data has 4");
}

TEST_F(Importer, JudgesTheDataFileThatAPathReallyLeadsTo) {
  write("models/data/w.bin", weights_);
  write("elsewhere/deep/w.bin", weights_);
  fs::create_symlink(write("elsewhere/w.bin", weights_), path("models/link.bin"));
  fs::create_symlink("link.bin", path("models/chain.bin"));
  fs::create_symlink(write("models2/w.bin", weights_), path("models/neighbour.bin"));
  fs::create_directory_symlink(path("elsewhere/deep"), path("models/out"));
  for (const char* location : {"data/../link.bin", "chain.bin", "neighbour.bin", "out/w.bin", "out/../w.bin"}) {
    EXPECT_REFUSED(read_onnx(with_external_data(location)), "outside the model's folder") << location;
  }
  for (const char* location : {"nope/../link.bin", "nope/../out/w.bin", "data/nope/../../link.bin"}) {
    EXPECT_REFUSED(read_onnx(with_external_data(location)), "is missing") << location;
  }
  EXPECT_REFUSED(read_onnx(with_external_data("data/w.bin/../../link.bin")), "Not a directory");
  EXPECT_REFUSED(read_onnx(with_external_data(std::string("link.bin\0/../data/w.bin", 23))), "null byte");

  fs::create_symlink("data/w.bin", path("models/inner.bin"));
  for (const char* location : {"inner.bin", "data/../data/w.bin"}) {
    const Graph graph = to_graph(read_onnx(with_external_data(location)));
    EXPECT_THAT(numbers_of(values_of(operation_of(graph.outputs[0]).inputs[1])), ElementsAre(1, 2)) << location;
  }
}

TEST_F(Importer, DoesNotWaitOnADataFileThatIsAPipeOrALoopOfLinks) {
  const std::string model = with_external_data("w.bin");
  ASSERT_EQ(mkfifo(path("models/w.bin").c_str(), 0600), 0);
  EXPECT_REFUSED(read_onnx(model), "w.bin is not a regular file");
  fs::remove(path("models/w.bin"));
  fs::create_symlink("w.bin", path("models/w.bin"));
  EXPECT_REFUSED(read_onnx(model), "Too many levels of symbolic links");
}

TEST_F(Importer, NeverReadsThroughALinkThatIsSwappedInMeanwhile) {
  const std::string model = with_external_data("w.bin");
  const std::string inside = write("models/inside.bin", weights_);
  const std::string outside = write("outside.bin", std::string(12, '\0'));
  const std::jthread swapper([&](const std::stop_token& stop) {
    for (bool leads_out = false; !stop.stop_requested(); leads_out = !leads_out) {
      leads_out ? fs::create_symlink(outside, path("models/next")) : fs::create_hard_link(inside, path("models/next"));
      fs::rename(path("models/next"), path("models/w.bin"));
    }
  });
  for (int accepted = 0; accepted < 1000;) {
    Model read;
    try {
      read = read_onnx(model);
    } catch (const Error&) {
      continue;
    }
    ASSERT_THAT(numbers_of(values_of(operation_of(to_graph(read).outputs[0]).inputs[1])), ElementsAre(1, 2));
    ++accepted;
  }
}

TEST_F(Importer, FollowsTheLinksOfADownloadCache) {
  fs::create_directory(path("snapshot"));
  fs::create_symlink(with_external_data("w.bin"), path("snapshot/model.onnx"));
  fs::create_symlink(write("models/blob", weights_), path("snapshot/w.bin"));
  const Graph graph = to_graph(read_onnx(path("snapshot/model.onnx")));
  EXPECT_THAT(numbers_of(outputs_of(graph, {filled(f32, {2}, 10)})[0]), ElementsAre(11, 12));
}

TEST_F(Importer, TakesALongChainOfNodes) {
  constexpr int length = 5000;
  std::string nodes;
  for (int k = length; k > 0; --k) nodes += fmt::format("x{} = Add(x{}, one) ", k, k - 1);
  EXPECT_THAT(result(fmt::format("(int32[1] x0) => (int32[1] x{}) <int32 one = {{1}}> {{ {} }}", length, nodes), 17,
                     {Array({1}, i32)}),
              ElementsAre(length));
}

}  // namespace
}  // namespace taut::test
