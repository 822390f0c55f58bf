// The command line of the taut program.
#include <strings.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <iostream>

#include "cli/commands.h"
#include "onnx/cause.h"

namespace taut::cli {
namespace {

constexpr int failure = 1;
constexpr int wrong_usage = 2;

bool is_script(const std::string& path) {
  const char* extension = path.c_str() + std::min(path.rfind('.'), path.size());
  return std::ranges::any_of(std::array{".cc", ".cpp", ".cxx"},
                             [&](const char* known) { return strcasecmp(extension, known) == 0; });
}

std::map<std::string, int64_t> sizes_in(const std::vector<std::string>& settings) {
  std::map<std::string, int64_t> sizes;
  for (const std::string& setting : settings) {
    const size_t sign = setting.rfind('=');
    int64_t value = 0;
    const auto [end, error] = std::from_chars(setting.data() + (sign + 1), setting.data() + setting.size(), value);
    if (sign == std::string::npos || error != std::errc() || *end != '\0') {
      throw CLI::ValidationError("--size", setting + " is not NAME=INTEGER");
    }
    if (!sizes.emplace(setting.substr(0, sign), value).second) {
      throw CLI::ValidationError("--size", setting.substr(0, sign) + " is given twice");
    }
  }
  return sizes;
}

void add_inputs(CLI::App& command, ModelRequest& request) {
  const auto has_name = [](const std::string& text) {
    return text.find('=') == std::string::npos ? text + " is not NAME=FILE.npy" : "";
  };
  command.add_option("-i,--input", request.inputs, "An input of the model; repeat it for each")
      ->type_name("NAME=FILE.npy")
      ->check(has_name)
      ->allow_extra_args(false);
}

void add_model(CLI::App& command, ModelRequest& request, std::vector<std::string>& sizes) {
  command.add_option("model", request.path, "MODEL.onnx")->required();
  add_inputs(command, request);
  command.add_option("--size", sizes, "The value of a named dimension")->type_name("NAME=N")->allow_extra_args(false);
  command.add_option("--cpu", request.cpu, "Such as haswell or aarch64-linux-gnu; by default this CPU")
      ->type_name("CPU|TRIPLE");
}

int dispatch(const std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  const std::vector<std::string> script_arguments(dashes + (dashes == words.end() ? 0 : 1), words.end());
  ModelRequest request;
  CLI::App app("Compiles and runs ONNX models and schedule scripts.", "taut");
  app.set_version_flag("--version", "taut " TAUT_VERSION);
  app.footer("Exits with 0 on success, 1 on an error, and 2 on wrong usage. A script's own status is passed on.");

  std::string directory;
  CLI::App& run = *app.add_subcommand("run", "Run a model, or a script with the arguments after --");
  run.add_option("file", request.path, "MODEL.onnx or SCRIPT.cc")->required();
  add_inputs(run, request);
  run.add_option("-o,--output-dir", directory, "Where to write <output name>.npy")->type_name("DIR");

  View view = View::graph;
  std::string page;
  std::vector<std::string> sizes;
  CLI::App& show = *app.add_subcommand("show", "Print what becomes of a model");
  add_model(show, request, sizes);
  CLI::App& views = *show.add_option_group("What to show")->require_option(0, 1);
  const auto add_view = [&](const char* flag, View shown, const char* help) {
    views.add_flag_callback(flag, [&view, shown] { view = shown; }, help);
  };
  add_view("--graph", View::graph, "The operators (the default)");
  add_view("--schedule", View::schedule, "The automatic schedule, as C++");
  add_view("--bounds", View::bounds, "What each stage holds");
  add_view("--loops", View::loops, "The loop nest");
  add_view("--llvm", View::llvm, "The LLVM IR");
  views.add_option("--html", page, "Write a report on the bounds; needs all sizes")->type_name("FILE");

  std::string output, name;
  CLI::App& build = *app.add_subcommand("build", "Compile a model for C programs, and write its header beside it");
  add_model(build, request, sizes);
  build.add_option("-o,--output", output, "An object file or a shared library")
      ->type_name("FILE.o|FILE.so")
      ->required();
  build.add_option("--name", name, "Call the function NAME_run; by default the file gives the name")->type_name("NAME");

  try {
    app.require_subcommand(0, 1)->parse(std::vector(std::reverse_iterator(dashes), words.rend()));
    request.sizes = sizes_in(sizes);
    if (!run && !show && !build) throw CLI::RequiredError("A command, run, show or build,");
    if (is_script(request.path) && build) {
      throw CLI::ValidationError("build is for models. A script calls export_kernel, and is run with `taut run`");
    }
    if (is_script(request.path) && (!run || !request.inputs.empty() || !directory.empty())) {
      throw CLI::ValidationError("show, --input and --output-dir are for models. Put a script's arguments after --");
    }
    if (!is_script(request.path) && !script_arguments.empty()) throw CLI::ExtrasError(script_arguments);
    if (!is_script(request.path) && run && directory.empty()) throw CLI::RequiredError("For a model, --output-dir");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_usage;
  }

  if (is_script(request.path)) run_script(request.path, script_arguments);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the limit on files then fails, and its draft is removed.
  if (run) {
    run_model(request, directory);
  } else if (build) {
    build_model(request, output, name);
  } else if (views.count("--html") > 0) {
    write_report(request, page);
  } else {
    show_model(request, view);
  }
  if (!std::cout.flush()) throw Error("cannot write to the standard output");
  return 0;
}

}  // namespace
}  // namespace taut::cli

int main(int count, char** words) try {
  return taut::cli::dispatch({words + 1, words + count});
} catch (const std::bad_alloc&) {
  std::cerr << "taut: out of memory\n";
  return taut::cli::failure;
} catch (const std::exception& error) {
  std::cerr << "taut: " << taut::detail::without_lines(error.what()) << "\n";
  return taut::cli::failure;
}
