// The command line of the taut program.
#include <strings.h>
#include <taut/error.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <iostream>
#include <optional>

#include "cli/commands.h"

namespace taut::cli {
namespace {

constexpr int failure = 1;
constexpr int wrong_usage = 2;

bool is_script(const std::string& path) {
  const char* extension = path.c_str() + std::min(path.rfind('.'), path.size());
  return std::ranges::any_of(std::array{".cc", ".cpp", ".cxx"},
                             [&](const char* known) { return strcasecmp(extension, known) == 0; });
}

// Each setting is NAME=N, and the name may itself have an equals sign.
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
  command.add_flag("!--no-winograd", request.winograd, "Compute each convolution as plain sums of products");
  static const std::map<std::string, Device> devices{
      {"cpu", Device::cpu}, {"cuda", Device::cuda}, {"simulated", Device::simulated}};
  command
      .add_option_function<std::string>(
          "--device", [&request](const std::string& name) { request.device = devices.at(name); },
          "The CPU, a GPU, or a GPU's program on the CPU under checks")
      ->check(CLI::IsMember(devices));
}

void add_model(CLI::App& command, ModelRequest& request, std::vector<std::string>& sizes) {
  command.add_option("model", request.path, "MODEL.onnx")->required();
  add_inputs(command, request);
  command.add_option("--size", sizes, "The value of a named dimension")->type_name("NAME=N")->allow_extra_args(false);
  command
      .add_option("--cpu", request.cpu, "Such as haswell or aarch64-linux-gnu; by default this CPU, which is native")
      ->type_name("CPU|TRIPLE");
}

// All that a command line says.
struct CommandLine {
  ModelRequest request;
  std::vector<std::string> sizes;             // Each is NAME=N.
  std::vector<std::string> script_arguments;  // What follows "--".
  std::string output_directory;               // For run.
  BenchRequest bench;                         // For bench.
  TuneRequest tune;                           // For tune.
  View view = View::graph;                    // For show.
  std::optional<std::string> report;          // For show --html.
  std::string library, function_name;         // For build.
  bool is_strided = false;                    // Likewise.
};

CLI::App& add_run(CLI::App& app, CommandLine& line) {
  CLI::App& run = *app.add_subcommand("run", "Run a model, or a script with the arguments after --");
  run.add_option("file", line.request.path, "MODEL.onnx or SCRIPT.cc")->required();
  add_inputs(run, line.request);
  run.add_option("-o,--output-dir", line.output_directory, "Where to write <output name>.npy")->type_name("DIR");
  return run;
}

CLI::App& add_bench(CLI::App& app, CommandLine& line) {
  CLI::App& bench = *app.add_subcommand("bench", "Time a model, and list the stages that take the time");
  bench.add_option("model", line.request.path, "MODEL.onnx")->required();
  add_inputs(bench, line.request);
  bench.add_option("--threads", line.bench.threads, "By default all that are allowed")->check(CLI::PositiveNumber);
  bench.add_option("--seconds", line.bench.seconds, "How long to repeat the run")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  bench.add_option("--stages", line.bench.stages, "How many stages to list")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  return bench;
}

CLI::App& add_tune(CLI::App& app, CommandLine& line) {
  CLI::App& tune = *app.add_subcommand("tune", "Search for faster schedules of a model, which later runs use");
  tune.add_option("model", line.request.path, "MODEL.onnx");
  add_inputs(tune, line.request);
  tune.add_option("--threads", line.tune.threads, "By default all that are allowed")->check(CLI::PositiveNumber);
  tune.add_option("--seconds", line.tune.seconds, "How long to search")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  tune.add_option("--import", line.tune.imported, "First add the results in a file")->type_name("FILE");
  tune.add_option("--export", line.tune.exported, "Then write all results into a file")->type_name("FILE");
  tune.callback([&line] {
    const bool moves_results = !line.tune.imported.empty() || !line.tune.exported.empty();
    if (line.request.path.empty() && (!moves_results || !line.request.inputs.empty())) {
      throw CLI::RequiredError("model");
    }
  });
  return tune;
}

CLI::App& add_show(CLI::App& app, CommandLine& line) {
  CLI::App& show = *app.add_subcommand("show", "Print what becomes of a model");
  add_model(show, line.request, line.sizes);
  CLI::App& views = *show.add_option_group("What to show")->require_option(0, 1);
  const auto add_view = [&](const char* flag, View view, const char* help) {
    views.add_flag_callback(flag, [&line, view] { line.view = view; }, help);
  };
  add_view("--graph", View::graph, "The operators (the default)");
  add_view("--schedule", View::schedule, "The automatic schedule, as C++");
  add_view("--bounds", View::bounds, "What each stage holds");
  add_view("--loops", View::loops, "The loop nest");
  add_view("--llvm", View::llvm, "The LLVM IR");
  const auto set_ptx = [&line](const std::string& gpu) {
    line.view = View::ptx;
    line.request.gpu = gpu;
  };
  views.add_option_function<std::string>("--ptx", set_ptx, "The code for a GPU, such as sm_90")->type_name("GPU");
  const auto set_report = [&line](const std::string& path) { line.report = path; };
  views.add_option_function<std::string>("--html", set_report, "Write a report on the bounds; needs all sizes")
      ->type_name("FILE");
  return show;
}

CLI::App& add_build(CLI::App& app, CommandLine& line) {
  CLI::App& build = *app.add_subcommand("build", "Compile a model for C programs, and write its header beside it");
  add_model(build, line.request, line.sizes);
  build.add_option("-o,--output", line.library, "An object file or a shared library")
      ->type_name("FILE.o|FILE.so")
      ->required();
  build.add_option("--name", line.function_name, "Call the function NAME_run; by default the file gives the name")
      ->type_name("NAME");
  build.add_option("--gpu", line.request.gpu, "With --device cuda, the oldest to run on; by default sm_80")
      ->type_name("GPU");
  build.add_flag("--strided", line.is_strided, "Let the tensors have any strides");
  return build;
}

// Which options make sense depends on whether the file is a script or a model, which CLI11 cannot know.
void check_usage(const CommandLine& line, const CLI::App& run, const CLI::App& build) {
  if (!is_script(line.request.path)) {
    if (!line.script_arguments.empty()) throw CLI::ExtrasError(line.script_arguments);
    if (run && line.output_directory.empty()) throw CLI::RequiredError("For a model, --output-dir");
  } else if (build) {
    throw CLI::ValidationError("build is for models. A script calls export_kernel, and is run with `taut run`");
  } else if (!run || !line.request.inputs.empty() || !line.output_directory.empty() ||
             line.request.device != Device::cpu) {
    throw CLI::ValidationError(
        "bench, tune, show, --input, --device and --output-dir are for models. Put a script's arguments after --");
  }
}

// Gives the exit status.
int dispatch(const std::vector<std::string>& words) {
  CommandLine line;
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end()) line.script_arguments.assign(dashes + 1, words.end());

  CLI::App app("Compiles and runs ONNX models and schedule scripts.", "taut");
  app.set_version_flag("--version", "taut " TAUT_VERSION);
  app.footer("Exits with 0 on success, 1 on an error, and 2 on wrong usage. A script's own status is passed on.");
  const CLI::App& run = add_run(app, line);
  const CLI::App& bench = add_bench(app, line);
  const CLI::App& tune = add_tune(app, line);
  const CLI::App& show = add_show(app, line);
  const CLI::App& build = add_build(app, line);
  try {
    // CLI11 takes the words last first.
    app.require_subcommand(0, 1)->parse(std::vector(std::reverse_iterator(dashes), words.rend()));
    line.request.sizes = sizes_in(line.sizes);
    if (line.view == View::ptx) line.request.device = Device::cuda;
    if (!run && !bench && !tune && !show && !build) {
      throw CLI::RequiredError("A command, run, bench, tune, show or build,");
    }
    check_usage(line, run, build);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_usage;  // --help and --version come this way too.
  }

  if (is_script(line.request.path)) run_script(line.request.path, line.script_arguments);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the limit on files then fails, and its draft is removed.
  if (run) {
    run_model(line.request, line.output_directory);
  } else if (bench) {
    bench_model(line.request, line.bench);
  } else if (tune) {
    tune_model(line.request, line.tune);
  } else if (build) {
    build_model(line.request, line.library, line.function_name, line.is_strided);
  } else if (line.report) {
    write_report(line.request, *line.report);
  } else {
    show_model(line.request, line.view);
  }
  if (!std::cout.flush()) throw Error("cannot write to the standard output");
  return 0;
}

// A script runs as a process of its own, so any line of C++ here is Taut's, and means nothing to the user.
void print(const Error& error) {
  const Location place = error.place().is_cpp() ? Location() : error.place();
  std::cerr << "taut: " << Error(place, error.cause(), error.state(), error.hint()).what() << "\n";
}

}  // namespace
}  // namespace taut::cli

int main(int count, char** words) try {
  return taut::cli::dispatch({words + 1, words + count});
} catch (const taut::Error& error) {
  taut::cli::print(error);
  return taut::cli::failure;
} catch (const std::bad_alloc&) {
  std::cerr << "taut: out of memory\n";
  return taut::cli::failure;
} catch (const std::exception& error) {
  std::cerr << "taut: " << error.what() << "\n";
  return taut::cli::failure;
}
