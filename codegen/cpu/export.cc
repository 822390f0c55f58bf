// The files of an exported kernel.
#include "codegen/cpu/export.h"

#include <algorithm>
#include <fstream>

#include "codegen/cpu/export_header.h"
#include "codegen/cpu/export_object.h"
#include "runtime/files.h"
#include "runtime/refuse.h"
#include "runtime/run_compiler.h"
#include "runtime/scratch_folder.h"
#include "runtime/toolchain.h"

namespace taut {
namespace detail {
namespace {

namespace fs = std::filesystem;

struct Destination {
  fs::path binary, header;

  bool is_library() const { return binary.extension() == ".so"; }
};

Destination destination_of(const std::string& path, Location where) {
  Destination files{.binary = path, .header = {}};
  if ((!files.is_library() && files.binary.extension() != ".o") || path.find('\0') != std::string::npos) {
    refuse(where, {.cause = fmt::format("cannot tell what kind of file \"{}\" should be", path),
                   .hint = "end it in .o for an object file, or in .so for a shared library"});
  }
  files.binary = fs::absolute(files.binary);
  std::string stem = files.binary.stem();
  if (files.is_library() && stem.starts_with("lib") && stem != "lib") stem.erase(0, 3);
  files.header = files.binary.parent_path() / (stem + ".h");

  std::error_code ignored;  // Writing will meet the same fault.
  for (const fs::path& file : {files.binary, files.header}) {
    if (!fs::exists(file, ignored) || fs::is_regular_file(file, ignored)) continue;
    refuse(where, {.cause = fmt::format("cannot write {}: it is not a regular file", file.string())});
  }
  std::string first_line;
  if (fs::exists(files.header, ignored) &&
      (!std::getline(std::ifstream(files.header), first_line) || first_line != header_mark)) {
    refuse(where, {.cause = fmt::format("the header would replace {}, which Taut did not write", files.header.string()),
                   .hint = "move that file, or export under another name"});
  }
  return files;
}

// The most that each argument's layout may be. An input in place has the strides of its output.
std::vector<ArrayLayout> loosest_layouts(const LoopProgram& program, const std::vector<Tensor>& strided,
                                         Location where) {
  const std::vector<Tensor>& arguments = program.source.arguments;
  std::vector<ArrayLayout> layouts(arguments.size(), ArrayLayout::dense);
  for (const Tensor& tensor : strided) {
    const auto found = std::ranges::find_if(arguments, [&](const Tensor& other) { return other.same_as(tensor); });
    if (found == arguments.end()) {
      refuse(where, {.cause = fmt::format("strided names {}, which is no argument",
                                          tensor.defined() ? tensor.name() : "a null tensor"),
                     .hint = "list only inputs and outputs of the kernel"});
    }
    const size_t position = found - arguments.begin();
    const Parameter& parameter = program.parameters[position];
    const size_t owner = parameter.is_output ? position : parameter.in_place_with.value_or(position);
    if (tensor.rank() > 0) layouts[owner] = ArrayLayout::any;
  }
  return layouts;
}

// One for crops, whose rows still take whole vectors, and one for any strides.
std::vector<StridedProgram> lower_variants(const LoopProgram& dense, const std::vector<ArrayLayout>& loosest,
                                           Location where) {
  if (std::ranges::count(loosest, ArrayLayout::any) == 0) return {};
  std::vector<ArrayLayout> crops = loosest;
  std::ranges::replace(crops, ArrayLayout::any, ArrayLayout::rows);
  return {{crops, lower_for(dense.target, dense.source, crops, where)},
          {loosest, lower_for(dense.target, dense.source, loosest, where)}};
}

// The library looks for the runtime beside itself, and then where this process found Taut.
void link_library(const std::string& object, const std::string& library, bool calls_host, const fs::path& final_path,
                  const PortableMachine& machine) {
  std::vector<std::string> command =
      tool_named_by("CC", machine.is_native ? "cc" : machine.architecture + "-linux-gnu-gcc");
  command.insert(command.end(),
                 {"-shared", object, "-o", library, "-Xlinker", "-soname=" + final_path.filename().string(), "-L",
                  final_path.parent_path(), "-Wl,-rpath,$ORIGIN"});
  if (machine.is_native) {
    command.insert(command.end(), {"-L", library_folder(), "-Xlinker", "-rpath=" + library_folder().string()});
  }
  if (!calls_host) command.emplace_back("-Wl,-z,defs");
  command.insert(command.end(), {"-ltaut_runtime", "-lm"});
  const std::string hint = fmt::format("set CC to a C compiler for {}, or export an object file", machine.architecture);
  if (run_tool(command, hint)) return;
  refuse({},
         {.cause = fmt::format("{} could not link {}", command[0], final_path.string()),
          .hint = fmt::format("put a libtaut_runtime.so for {} in that folder, or {}", machine.architecture, hint)});
}

// Neither file gets its name until both are written.
void write_files(const Destination& files, const ObjectFile& object, const std::string& header,
                 const PortableMachine& machine) {
  const ScratchFolder drafts(files.binary.parent_path());
  replace_file(drafts / "kernel.o", {object.bytes}, Location());
  replace_file(drafts / "kernel.h", {header}, Location());
  if (files.is_library()) {
    link_library(drafts / "kernel.o", drafts / "kernel.so", object.calls_host, files.binary, machine);
  }
  fs::rename(drafts / ("kernel" + files.binary.extension().string()), files.binary);
  fs::rename(drafts / "kernel.h", files.header);
}

// Those of the C function. In a chain, the last kernel has others between its inputs and its outputs.
std::vector<size_t> callers_parameters(const std::vector<ExportedProgram>& programs) {
  const ExportedProgram& last = programs.back();
  const std::vector<Parameter>& parameters = last.dense->parameters;
  std::vector<size_t> positions;
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (programs.size() == 1 || last.link.slots[k] == std::ssize(positions)) positions.push_back(k);
  }
  return positions;
}

}  // namespace

void export_chain(const std::vector<ChainedKernel>& kernels, const std::string& path, const ExportOptions& options,
                  Location where) {
  const Destination files = destination_of(path, where);
  if (options.build.threads != 0) {
    refuse(where, {.cause = "an exported kernel cannot be given a number of threads",
                   .hint = "set TAUT_NUM_THREADS where it runs"});
  }
  if (options.build.profiled) {
    refuse(where, {.cause = "the profile of an exported kernel could not be read", .hint = "leave out `profiled`"});
  }
  if (options.build.device == Device::simulated) {
    refuse(where, {.cause = "the simulated device is not part of the runtime of exported kernels",
                   .hint = "export it for the device cuda"});
  }
  if (options.build.device == Device::cuda && kernels.size() > 1) {
    refuse(where, {.cause = "a model whose shapes come from data cannot be exported for a GPU",
                   .hint = "give a sample of the inputs that decide them, or run it with a Session"});
  }
  const PortableMachine machine = run_compiler(where, [&] { return find_portable_machine(options.build.cpu, where); });
  std::vector<ExportedProgram> programs;
  std::vector<ArrayLayout> layouts;
  for (const ChainedKernel& kernel : kernels) {
    const std::shared_ptr<const LoopProgram> dense =
        lower(kernel.schedule, kernel.arguments, options.build, where).shared();
    layouts = loosest_layouts(*dense, kernel.strided, where);
    programs.push_back(
        {dense, run_compiler(where, [&] { return lower_variants(*dense, layouts, where); }), kernel.link});
  }
  std::vector<Parameter> parameters;
  std::vector<ArrayLayout> callers_layouts;
  for (const size_t k : callers_parameters(programs)) {
    parameters.push_back(programs.back().dense->parameters[k]);
    callers_layouts.push_back(layouts[k]);
  }
  const std::string function = function_name(options.name.empty() ? files.header.stem().string() : options.name);
  const ObjectFile object =
      run_compiler(where, [&] { return export_object(function, parameters.size(), programs, machine, where); });
  try {
    write_files(files, object, c_header(function, parameters, callers_layouts, kernels.size() > 1, machine), machine);
  } catch (const Error& error) {
    refuse(where, {error.cause(), error.state(), error.hint()});
  } catch (const fs::filesystem_error& error) {
    refuse(where, {.cause = fmt::format("cannot write {}: {}", path, error.code().message())});
  }
}

}  // namespace detail

void export_kernel(const Schedule& schedule, const std::vector<Tensor>& arguments, const std::string& path,
                   const ExportOptions& options, Location where) {
  detail::export_chain({{schedule, arguments, options.strided}}, path, options, where);
}

}  // namespace taut
