// Models, .npy files, export and the runtime, as release 0.1 offers them. Takes a model of one Relu of (3, 4, 5).
#include <dlfcn.h>
#include <dlpack/dlpack.h>
#include <taut/importer.h>
#include <taut/runtime.h>

#include "expect.h"

using namespace taut;

namespace {

void models(const std::string& path) {
  const importer::Model model = importer::read_onnx(path);
  const importer::Input input = model.inputs()[0];
  expect(input.dtype == DType::f32 && !input.has_default);
  const auto add_one = [](const importer::Node& node) {
    expect(node.opset() > 0 && node.input_count() == 1 && node.output_count() == 1 && node.has_input(0));
    expect(!node.has_attribute("step") && is_refused([&] { node.attribute<int64_t>("step"); }));
    expect(is_refused([&] { node.elements(1); }));
    return std::vector{op::add(node.input(0), node.attribute<double>("step", 1))};
  };
  const Array zeros({3, 4, 5}, DType::f32);
  const importer::Converter converter{.convert = add_one, .attributes = {"step"}, .shape_inputs = {}};
  const importer::Graph graph =
      importer::to_graph(model, {.sizes = {}, .samples = {{input.name, zeros}}, .operators = {{"Relu", converter}}});
  expect(graph.inputs.size() == 1 && graph.sizes.empty());
  const std::vector<Array> arrays = graph.with_outputs({zeros});
  build(Schedule(graph.outputs), graph.arguments()).run(arrays);
  expect(arrays[1].values<float>()[59] == 1);
}

void arrays() {
  save_npy("pair.npy", array<double>({2}, {1, 2}));
  int notices = 0;
  const Array loaded = load_npy("pair.npy", {.dtype = DType::f32, .notice = [&](const std::string&) { ++notices; }});
  expect(notices == 1 && Array::from_dlpack(loaded.to_dlpack()).values<float>()[1] == 2);
}

void exported_kernels() {
  const Tensor weights = op::add(constant(array<float>({2}, {1, 2})), 1);
  const Tensor x = placeholder({2}, DType::f32, "x");
  const Tensor y = op::multiply(x, weights);
  Schedule s({y});
  s.precompute({weights});
  s[y].parallel(y.axis(0));
  export_kernel(s, {x, y}, "./libscaled.so", {.name = "scale", .build = {}});

  int loops = 0;
  const TautParallelFor hook = [](void* host, int64_t begin, int64_t end, TautLoopBody body, void* closure) {
    ++*static_cast<int*>(host);
    body(closure, begin, end);
  };
  taut_set_parallel_for(hook, &loops);
  void* library = dlopen("./libscaled.so", RTLD_NOW);
  expect(library != nullptr);
  const auto run = reinterpret_cast<int (*)(const DLTensor*, const DLTensor*)>(dlsym(library, "scale_run"));
  const Array out({2}, DType::f32);
  DLManagedTensor* from = array<float>({2}, {5, 5}).to_dlpack();
  DLManagedTensor* to = out.to_dlpack();
  expect(run(&from->dl_tensor, &to->dl_tensor) == TAUT_OK && out.values<float>()[1] == 15 && loops == 1);
  expect(run(&to->dl_tensor, &to->dl_tensor) == TAUT_FAILED && *taut_last_error() != '\0');
  expect(TAUT_UNSUPPORTED == 2 && taut_interface_version() >= TAUT_INTERFACE_VERSION);
  for (DLManagedTensor* tensor : {from, to}) tensor->deleter(tensor);
  taut_set_parallel_for(nullptr, nullptr);
}

}  // namespace

int main(int /*count*/, char** words) {
  models(words[1]);
  arrays();
  exported_kernels();
}
