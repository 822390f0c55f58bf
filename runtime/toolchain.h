// Running the system's compilers. All is inline, for the library and the taut program alike.
#pragma once

#include <dlfcn.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <taut/dtype.h>
#include <taut/error.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/refuse.h"

namespace taut::detail {

// The folder of the libtaut that this process has loaded.
inline std::filesystem::path library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&byte_size), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

// The command in an environment variable, split into words: CC="ccache gcc" gives {"ccache", "gcc"}.
inline std::vector<std::string> tool_named_by(const char* variable, const std::string& otherwise) {
  const char* chosen = std::getenv(variable);
  std::istringstream words(chosen != nullptr ? chosen : "");
  std::vector<std::string> command(std::istream_iterator<std::string>(words), {});
  return command.empty() ? std::vector{otherwise} : command;
}

// The words as exec takes them. The result points into them.
inline std::vector<char*> as_argv(std::vector<std::string>& words) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

// Runs a command without a shell, and says whether it succeeded. Refuses, with the hint, if it cannot even start.
inline bool run_tool(std::vector<std::string> command, const std::string& hint) {
  pid_t tool = 0;
  if (const int error = posix_spawnp(&tool, command[0].c_str(), nullptr, nullptr, as_argv(command).data(), environ)) {
    refuse({}, {.cause = fmt::format("cannot start {}: {}", command[0], std::strerror(error)), .hint = hint});
  }
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(tool, &status, 0)) == tool && status == 0;
}

}  // namespace taut::detail
