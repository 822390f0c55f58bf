// Compiling and running a schedule script.
#include <fcntl.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "runtime/refuse.h"
#include "runtime/scratch_folder.h"
#include "runtime/toolchain.h"

namespace taut::cli {
namespace {

// The script is built against the very headers and libraries that this program came with.
std::vector<std::string> compiler_command(const std::string& script, const std::string& program) {
  std::vector<std::string> command = detail::tool_named_by("CXX", "c++");
  const std::string headers = std::filesystem::canonical("/proc/self/exe").parent_path() / TAUT_HEADERS;
  const std::string libraries = detail::library_folder();
  // A compiler reads these first letters as an option, and as a file of options.
  const std::string source = script.starts_with('-') || script.starts_with('@') ? "./" + script : script;
  // --allow-shlib-undefined spares the linker from reading all of LLVM's symbols.
  command.insert(command.end(), {"-std=c++20", "-O1", "-I", headers, "-x", "c++", source, "-o", program, "-L",
                                 libraries, "-Xlinker", "-rpath=" + libraries,
                                 "-Wl,--as-needed,--allow-shlib-undefined", "-ltaut_importer", "-ltaut", "-rdynamic"});
  return command;
}

// Gives the program as an open file. Its folder is already gone, since nothing of ours runs after the exec.
int compile(const std::string& script) {
  if (access(script.c_str(), R_OK) != 0) {
    throw Error(fmt::format("{} cannot be read: {}", script, std::strerror(errno)));
  }
  const detail::ScratchFolder folder;
  const Progress progress("compiling the script");
  if (!detail::run_tool(compiler_command(script, folder / "script"), "set CXX to a C++20 compiler")) {
    throw Error(script + " does not compile");
  }
  return open((folder / "script").c_str(), O_RDONLY | O_CLOEXEC);
}

}  // namespace

void run_script(const std::string& path, const std::vector<std::string>& arguments) {
  std::vector<std::string> words{path};
  words.insert(words.end(), arguments.begin(), arguments.end());
  fexecve(compile(path), detail::as_argv(words).data(), environ);
  detail::refuse({}, {.cause = fmt::format("cannot start the compiled script: {}", std::strerror(errno)),
                      .hint = "set TMPDIR to a folder where programs may run"});
}

}  // namespace taut::cli
