// A user's program, which runs a model of one Relu.
#include <taut/auto_schedule.h>
#include <taut/importer.h>
#include <taut/kernel.h>

int main(int /*count*/, char** words) {
  using namespace taut;
  const importer::Graph graph = importer::to_graph(importer::read_onnx(words[1]));
  Schedule s(graph.outputs);
  auto_schedule(s);
  const std::vector<Array> arrays = graph.with_outputs({Array(graph.inputs[0].shape(), DType::f32)});
  arrays[0].values<float>()[0] = -1;
  arrays[0].values<float>()[1] = 2;
  build(s, graph.arguments()).run(arrays);
  return arrays[1].values<float>()[0] == 0 && arrays[1].values<float>()[1] == 2 ? 0 : 1;
}
