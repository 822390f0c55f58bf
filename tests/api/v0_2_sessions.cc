// What release 0.2 adds to the importer. The argument is a model of one Relu, from x to y of shape (3, 4, 5).
#include <taut/session.h>

#include <fstream>

#include "expect.h"

using namespace taut;

int main(int /*count*/, char** words) {
  const importer::Model model = importer::parse_onnx((std::ostringstream() << std::ifstream(words[1]).rdbuf()).str());
  const importer::Output output = model.outputs().at(0);
  const importer::Dimension first = model.inputs().at(0).shape.value().at(0);
  expect(output.name == "y" && output.dtype == DType::f32 && output.shape.value().size() == 3);
  expect(first.extent == 3 && first.name.empty());

  const importer::Session session(model, {.threads = 1, .operators = {}, .kept_kernels = 2});
  const std::map<std::string, Array> inputs{{"x", array<float>({3, 4, 5}, std::vector(60, 2.0F))}};
  expect(!session.is_compiled_for(inputs) && session.model().same_as(model));
  session.compile(inputs);
  expect(session.is_compiled_for(inputs) && session.run(inputs).at(0).values<float>()[59] == 2);
  expect(is_refused([&] { importer::Session(words[1]).run({}); }));
  expect(output.type == "tensor(float)" && model.inputs().at(0).type == output.type);

  const auto notice = [](const std::string& /*text*/) { expect(false); };
  const importer::Data x = inputs.at("x");
  const importer::Session seeded(model, {.seed = 1, .notice = notice});
  expect(std::get<Array>(seeded.run_any({{"x", x}}).at(0)).values<float>()[0] == 2);

  const importer::Session repeating(model, {.winograd = false, .profiled = true, .state = {{"x", "y"}}});
  repeating.run(inputs);
  expect(repeating.run({}).at(0).is_read_only() && repeating.stage_times().size() == 1);

  const importer::ImportOptions importing{.seed = 1, .notice = notice};
  const importer::Graph graph = importer::to_graph(model, importing);
  expect(build(Schedule(graph.outputs), graph.arguments(), {.threads = 1}).defined());
  const importer::ModelExportOptions exporting{
      .importing = importing, .name = "relu", .cpu = "", .strided = true, .winograd = false};
  expect(is_refused([&] { importer::export_model(model, "relu.unknown", exporting); }));
}
