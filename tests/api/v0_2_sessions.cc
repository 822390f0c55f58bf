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
  expect(build(Schedule(graph.outputs), graph.arguments(), {.threads = 1}).defined());
}
