// The commands that take a model.
#include <taut/session.h>
#include <taut/taut.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <set>
#include <sstream>

#include "cli/commands.h"
#include "cli/progress.h"
#include "runtime/files.h"
#include "runtime/refuse.h"
#include "runtime/scratch_folder.h"

namespace taut::cli {
namespace {

namespace fs = std::filesystem;
using Arrays = std::map<std::string, Array>;

[[noreturn]] void refuse(const detail::Refusal& refusal) { detail::refuse({}, refusal); }

// The arrays that --input names, in the types that the model declares.
Arrays load_inputs(const ModelRequest& request, const std::vector<importer::Input>& inputs) {
  Arrays arrays;
  for (const std::string& setting : request.inputs) {
    // Both a name and a path may have an equals sign in them, so the longest name that fits is the one meant.
    const importer::Input* named = nullptr;
    std::vector<std::string> names;
    for (const importer::Input& input : inputs) {
      if (!input.has_default) names.push_back(input.name);
      if (setting.starts_with(input.name + "=") && (!named || named->name.size() < input.name.size())) named = &input;
    }
    if (!named) {
      refuse({.cause = fmt::format("{} has no input \"{}\"", request.path, setting.substr(0, setting.find('='))),
              .hint = fmt::format("its inputs are: {}", fmt::join(names, ", "))});
    }
    if (arrays.contains(named->name)) throw Error(fmt::format("the input \"{}\" is given twice", named->name));
    arrays[named->name] = load_npy(setting.substr(named->name.size() + 1), {.dtype = named->dtype});
  }
  return arrays;
}

importer::Graph graph_of(const ModelRequest& request) {
  const importer::Model model = importer::read_onnx(request.path);
  return importer::to_graph(model, {.sizes = request.sizes, .samples = load_inputs(request, model.inputs())});
}

Schedule scheduled(const importer::Graph& graph, const std::string& cpu) {
  Schedule schedule(graph.outputs);
  auto_schedule(schedule, {.cpu = cpu});
  return schedule;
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

std::string text_of(const importer::Graph& graph, View view, const std::string& cpu) {
  std::ostringstream text;
  Schedule schedule(graph.outputs);
  const std::string directives = view == View::graph ? "" : auto_schedule(schedule, {.cpu = cpu});
  switch (view) {
    case View::graph: return graph::to_string(graph.outputs);
    case View::schedule: text << directives; break;
    case View::bounds: text << infer_bound(schedule); break;
    case View::loops: text << lower(schedule, graph.arguments(), {.cpu = cpu}); break;
    case View::llvm: return build(schedule, graph.arguments(), {.cpu = cpu}).llvm_ir();
  }
  return text.str();
}

}  // namespace

void run_model(const ModelRequest& request, const std::string& output_directory) {
  const importer::Model model = importer::read_onnx(request.path);
  const Arrays given = load_inputs(request, model.inputs());
  std::vector<std::string> missing;
  for (const importer::Input& input : model.inputs()) {
    if (!input.has_default && !given.contains(input.name)) missing.push_back(input.name);
  }
  if (!missing.empty()) {
    refuse({.cause = fmt::format("{} needs inputs that are not given: {}", request.path, fmt::join(missing, ", ")),
            .hint = fmt::format("add --input {}=FILE.npy", fmt::join(missing, "=FILE.npy --input "))});
  }
  std::optional<Progress> progress("compiling the model");
  const importer::Session session(model);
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
  const importer::Graph graph = graph_of(request);
  const Progress progress("compiling the model");
  export_kernel(
      scheduled(graph, request.cpu), graph.arguments(), path,
      {.name = name, .build = {.cpu = request.cpu}, .strided = is_strided ? graph.arguments() : std::vector<Tensor>()});
}

void show_model(const ModelRequest& request, View view) {
  const importer::Graph graph = graph_of(request);
  std::optional<Progress> progress("compiling the model");
  const std::string text = text_of(graph, view, request.cpu);
  progress.reset();
  std::cout << text;
}

void write_report(const ModelRequest& request, const std::string& path) {
  const importer::Graph graph = graph_of(request);
  for (const Tensor& input : graph.inputs) {
    if (std::ranges::all_of(input.shape(), [](const Expr& extent) { return extent.as_int().has_value(); })) continue;
    refuse({.cause = fmt::format("the report counts elements, so it needs the sizes of the input \"{}\"", input.name()),
            .hint = "give them with --size or --input; taut show lists their names"});
  }
  const Progress progress("writing the report");
  detail::replace_file(path, {explain_as_html(scheduled(graph, request.cpu))});
}

}  // namespace taut::cli
