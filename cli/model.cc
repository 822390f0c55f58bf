// The commands that take a model.
#include <taut/session.h>
#include <taut/taut.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>
#include <sstream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/progress.h"
#include "onnx/import.h"
#include "runtime/files.h"
#include "runtime/refuse.h"
#include "runtime/scratch_folder.h"

namespace taut::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const detail::Refusal& refusal) { detail::refuse({}, refusal); }

importer::ImportOptions options_for(const ModelRequest& request, const importer::Model& model) {
  return {.sizes = request.sizes, .samples = load_inputs(request, model)};
}

// One for each kernel of the model.
std::vector<importer::Graph> graphs_of(const ModelRequest& request) {
  const importer::Model model = importer::read_onnx(request.path);
  const detail::ModelPlan plan = detail::to_plan(model, options_for(request, model));
  std::vector<importer::Graph> graphs;
  for (const detail::PlanStep& step : plan.steps) {
    const auto* part = std::get_if<detail::Part>(&step);
    if (!part) continue;
    graphs.push_back({.inputs = part->inputs, .outputs = part->outputs});
    std::ranges::copy(part->carriers, std::back_inserter(graphs.back().inputs));
  }
  return graphs;
}

// One per output, all different, and none of them a path: "../y" becomes ".._y.npy".
std::vector<std::string> file_names(const std::vector<std::string>& outputs) {
  constexpr size_t longest = 200;
  const auto plain = [](const std::string& output) {
    std::string name = output.substr(0, longest);
    std::ranges::replace_if(name, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
    return name;
  };
  std::vector<std::string> names(outputs.size());
  std::set<std::string> taken;
  for (const bool is_changed : {false, true}) {  // A name that needs no change has first claim.
    for (size_t k = 0; k < outputs.size(); ++k) {
      const std::string stem = plain(outputs[k]);
      if ((stem != outputs[k]) != is_changed) continue;
      names[k] = stem + ".npy";
      for (int copy = 2; !taken.insert(names[k]).second; ++copy) names[k] = fmt::format("{}-{}.npy", stem, copy);
    }
  }
  return names;
}

// No file gets its name until all are written.
void write_outputs(const std::vector<std::string>& outputs, std::span<const Array> arrays, const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) throw Error(fmt::format("cannot make the folder {}: {}", directory.string(), error.message()));
  const std::vector<std::string> names = file_names(outputs);
  const detail::ScratchFolder drafts(directory);
  for (size_t k = 0; k < names.size(); ++k) {
    const std::string path = directory / names[k];
    if (fs::is_directory(fs::symlink_status(path))) throw Error(fmt::format("cannot write {}: it is a folder", path));
    save_npy(drafts / names[k], arrays[k]);
  }
  for (const std::string& name : names) fs::rename(drafts / name, directory / name);
  for (size_t k = 0; k < names.size(); ++k) {
    std::cout << (directory / names[k]).string() << ": " << arrays[k].dtype()
              << fmt::format(" ({})\n", fmt::join(arrays[k].shape(), ", "));
  }
}

std::vector<Tensor> optimized(const importer::Graph& graph, const ModelRequest& request) {
  return graph::optimize(graph.outputs, {.cpu = request.cpu, .winograd = request.winograd, .device = request.device});
}

std::string text_of(importer::Graph graph, View view, const ModelRequest& request) {
  const BuildOptions options{.cpu = request.cpu, .device = request.device, .gpu = request.gpu};
  if (view != View::graph) graph.outputs = optimized(graph, request);
  std::ostringstream text;
  Schedule schedule(graph.outputs);
  const std::string directives =
      view == View::graph ? "" : auto_schedule(schedule, {.cpu = request.cpu, .device = request.device, .tuned = true});
  switch (view) {
    case View::graph: return graph::to_string(graph.outputs);
    case View::schedule: text << directives; break;
    case View::bounds: text << infer_bound(schedule); break;
    case View::loops: text << lower(schedule, graph.arguments(), options); break;
    case View::llvm: return build(schedule, graph.arguments(), options).llvm_ir();
    case View::ptx: return build(schedule, graph.arguments(), options).assembly();
  }
  return text.str();
}

}  // namespace

void run_model(const ModelRequest& request, const std::string& output_directory) {
  const importer::Model model = importer::read_onnx(request.path);
  const NamedArrays given = load_all_inputs(request, model);
  std::optional<Progress> progress("compiling the model");
  const importer::Session session(model, {.winograd = request.winograd, .device = request.device});
  session.compile(given);
  progress.emplace("running the model");
  const std::vector<Array> arrays = session.run(given);
  progress.reset();
  std::vector<std::string> names;
  for (const importer::Output& output : model.outputs()) {
    if (arrays[names.size()].dtype() == DType::bf16) {
      refuse({.cause = fmt::format("the output \"{}\" is bf16, which NumPy does not have", output.name),
              .hint = "add a Cast to the model"});
    }
    names.push_back(output.name);
  }
  write_outputs(names, arrays, output_directory);
}

void build_model(const ModelRequest& request, const std::string& path, const std::string& name, bool is_strided) {
  const importer::Model model = importer::read_onnx(request.path);
  const importer::ImportOptions importing = options_for(request, model);
  const Progress progress("compiling the model");
  importer::export_model(model, path,
                         {importing, name, request.cpu, is_strided, request.winograd, request.device, request.gpu});
}

void show_model(const ModelRequest& request, View view) {
  const std::vector<importer::Graph> graphs = graphs_of(request);
  std::optional<Progress> progress("compiling the model");
  std::string text;
  for (size_t k = 0; k < graphs.size(); ++k) {
    if (graphs.size() > 1) {
      text += fmt::format("{} Kernel {} of {}\n", view == View::llvm ? ";" : "//", k + 1, graphs.size());
    }
    text += text_of(graphs[k], view, request);
  }
  progress.reset();
  std::cout << text;
}

void write_report(const ModelRequest& request, const std::string& path) {
  const importer::Model model = importer::read_onnx(request.path);
  const importer::Graph graph = importer::to_graph(model, options_for(request, model));
  for (const Tensor& input : graph.inputs) {
    if (std::ranges::all_of(input.shape(), [](const Expr& extent) { return extent.as_int().has_value(); })) continue;
    refuse({.cause = fmt::format("the report counts elements, so it needs the sizes of the input \"{}\"", input.name()),
            .hint = "give them with --size or --input; taut show lists their names"});
  }
  const Progress progress("writing the report");
  Schedule schedule(optimized(graph, request));
  auto_schedule(schedule, {.cpu = request.cpu, .device = request.device, .tuned = true});
  detail::replace_file(path, {explain_as_html(schedule)});
}

}  // namespace taut::cli
