// Compiling and running a schedule script.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <taut/dtype.h>
#include <unistd.h>

#include <iterator>
#include <sstream>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/scratch_folder.h"

namespace taut::cli {
namespace {

namespace fs = std::filesystem;

std::vector<char*> as_argv(std::vector<std::string>& words) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

// Of the very library that this program runs on.
fs::path library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&byte_size), &library);
  return fs::canonical(library.dli_fname).parent_path();
}

std::vector<std::string> compiler_command(const std::string& script, const std::string& program) {
  const char* chosen = std::getenv("CXX");
  std::istringstream words(chosen != nullptr ? chosen : "");
  std::vector<std::string> command(std::istream_iterator<std::string>(words), {});
  if (command.empty()) command = {"c++"};
  const std::string headers = fs::canonical("/proc/self/exe").parent_path() / TAUT_HEADERS;
  const std::string libraries = library_folder();
  // A compiler reads these first letters as an option, and as a file of options.
  const std::string source = script.starts_with('-') || script.starts_with('@') ? "./" + script : script;
  command.insert(command.end(),
                 {"-std=c++20", "-O1", "-I", headers, source, "-o", program, "-L", libraries, "-Xlinker", "-rpath",
                  "-Xlinker", libraries, "-Wl,--as-needed", "-ltaut_importer", "-ltaut", "-rdynamic"});
  return command;
}

// Gives an open file, whose name is already gone.
int compile(const std::string& script) {
  if (access(script.c_str(), R_OK) != 0)
    throw Error(fmt::format("{} cannot be read: {}", script, std::strerror(errno)));
  const ScratchFolder folder;
  const Progress progress("compiling the script");
  std::vector<std::string> command = compiler_command(script, folder / "script");
  pid_t compiler = 0;
  if (const int error =
          posix_spawnp(&compiler, command[0].c_str(), nullptr, nullptr, as_argv(command).data(), environ)) {
    throw Error(
        fmt::format("cannot start {}: {}\n  hint: set CXX to a C++20 compiler", command[0], std::strerror(error)));
  }
  int status = 0;
  if (waitpid(compiler, &status, 0) < 0 || status != 0) throw Error(script + " does not compile");
  return open((folder / "script").c_str(), O_RDONLY | O_CLOEXEC);
}

}  // namespace

void run_script(const std::string& path, const std::vector<std::string>& arguments) {
  std::vector<std::string> words{path};
  words.insert(words.end(), arguments.begin(), arguments.end());
  fexecve(compile(path), as_argv(words).data(), environ);
  throw Error(fmt::format("cannot start the compiled script: {}\n  hint: set TMPDIR to a folder where programs may run",
                          std::strerror(errno)));
}

}  // namespace taut::cli
