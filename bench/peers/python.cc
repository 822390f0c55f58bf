// The peers that come as Python packages. Each runs in a process of its own, python_side.py, so that its BLAS and its
// OpenMP are not mixed up with ours. Arrays cross as .npy files, and each request is a line that gets a line back.
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <taut/npy.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "bench/peers/peers.h"

namespace peers::python {
namespace {

int thread_count = 1;
std::set<std::string> packages_used;

class Process {
 public:
  Process(const std::string& kernel, const Arrays& inputs) {
    std::array<int, 2> ends{};
    if (mkdtemp(folder_.data()) == nullptr || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot set up a Python peer");
    }
    socket_ = ends[0];
    std::vector<std::string> words{PEERS_PYTHON, PEERS_PYTHON_SIDE, kernel, std::to_string(thread_count), output()};
    for (const taut::Array& input : inputs) {
      taut::save_npy(words.emplace_back(folder_ + "/" + std::to_string(words.size()) + ".npy"), input);
    }
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    const int error = posix_spawn(&id_, PEERS_PYTHON, &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " PEERS_PYTHON);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  ~Process() {
    close(socket_);  // It ends when its input does.
    waitpid(id_, nullptr, 0);
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string ask(const std::string& request) const {
    send(socket_, (request + "\n").data(), request.size() + 1, MSG_NOSIGNAL);
    std::string answer;
    for (char letter = 0; read(socket_, &letter, 1) == 1; answer += letter) {
      if (letter == '\n') return answer;
    }
    throw std::runtime_error(PEERS_PYTHON_SIDE " ended without an answer to \"" + request + "\"");
  }

  std::string output() const { return folder_ + "/output.npy"; }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "taut-peer-XXXXXX";
  int socket_ = -1;
  pid_t id_ = 0;
};

Run in_python(const std::string& kernel, const Arrays& arrays) {
  const auto process = std::make_shared<Process>(kernel, Arrays(arrays.begin(), arrays.end() - 1));
  packages_used.insert(process->ask("version"));
  const auto call = [process, output = arrays.back()] {
    process->ask("call");
    const taut::Array result = taut::load_npy(process->output(), {.dtype = output.dtype()});
    if (result.size() != output.size()) throw std::runtime_error("a Python peer's result has the wrong size");
    std::memcpy(output.data(), result.data(), output.size() * byte_size(output.dtype()));
  };
  return RemoteRun{call, [process] { return std::stod(process->ask("turn")); }};
}

}  // namespace

Run torch_attention(const Arrays& arrays) { return in_python("attention", arrays); }
Run torch_causal_attention(const Arrays& arrays) { return in_python("causal_attention", arrays); }
Run onnxruntime_four_bit_gemv(const Arrays& arrays) { return in_python("four_bit_gemv", arrays); }

void set_threads(int threads) { thread_count = threads; }

std::string versions() {
  std::string text;
  for (const std::string& package : packages_used) text += "; " + package;
  return text;
}

}  // namespace peers::python
