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

namespace taut::detail {

// Of the very libtaut that this process runs on.
inline std::filesystem::path library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&byte_size), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

// The words of an environment variable such as CC.
inline std::vector<std::string> tool_named_by(const char* variable, const std::string& otherwise) {
  const char* chosen = std::getenv(variable);
  std::istringstream words(chosen != nullptr ? chosen : "");
  std::vector<std::string> command(std::istream_iterator<std::string>(words), {});
  return command.empty() ? std::vector{otherwise} : command;
}

inline std::vector<char*> as_argv(std::vector<std::string>& words) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

// Whether it succeeded. No shell sees the words. Throws, with the hint, if it cannot even start.
inline bool run_tool(std::vector<std::string> command, const std::string& hint) {
  pid_t tool = 0;
  if (const int error = posix_spawnp(&tool, command[0].c_str(), nullptr, nullptr, as_argv(command).data(), environ)) {
    throw Error(fmt::format("cannot start {}: {}\n  hint: {}", command[0], std::strerror(error), hint));
  }
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(tool, &status, 0)) == tool && status == 0;
}

}  // namespace taut::detail
