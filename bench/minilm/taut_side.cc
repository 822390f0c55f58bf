// Taut's side of compare.py. Builds a model for the .npy inputs in a folder, writes its first output there, and
// then times one run for each line that it reads.
#include <taut/importer.h>
#include <taut/taut.h>

#include <chrono>
#include <ctime>
#include <iostream>

using namespace taut;

int main(int count, char** words) {
  if (count != 3) return 2;
  const std::string folder = std::string(words[2]) + "/";
  auto last = std::chrono::steady_clock::now();
  const auto lap = [&] {
    const auto start = std::exchange(last, std::chrono::steady_clock::now());
    std::cout << std::chrono::duration<double>(last - start).count() << " ";
  };

  const importer::Model model = importer::read_onnx(words[1]);
  importer::ImportOptions options;
  for (const importer::Input& input : model.inputs()) {
    options.samples[input.name] = load_npy(folder + input.name + ".npy");
  }
  const importer::Graph graph = importer::to_graph(model, options);
  lap();
  Schedule s(graph.outputs);
  auto_schedule(s);
  lap();
  const Kernel kernel = build(s, graph.arguments());
  lap();

  std::vector<Array> arrays;
  for (const Tensor& input : graph.inputs) arrays.push_back(options.samples.at(input.name()));
  arrays = graph.with_outputs(arrays);
  kernel.run(arrays);
  save_npy(folder + "output.npy", arrays[graph.inputs.size()]);
  std::cout << '\n';
  for (std::string line; std::getline(std::cin, line);) {  // Reading flushes std::cout.
    const std::clock_t start = std::clock();
    kernel.run(arrays);
    std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC << '\n';
  }
}
