// How long `taut run` takes to compile and run a script of five lines. Nothing is kept from one run to the next.
#include <benchmark/benchmark.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

namespace {

void five_line_script(benchmark::State& state) {
  std::array<const char*, 4> words{TAUT_PROGRAM, "run", TAUT_SCRIPT, nullptr};
  while (state.KeepRunning()) {
    pid_t child = 0;
    int status = 1;
    if (posix_spawn(&child, words[0], nullptr, nullptr, const_cast<char**>(words.data()), environ) == 0) {
      waitpid(child, &status, 0);
    }
    if (status != 0) state.SkipWithError("the script failed");
  }
}
BENCHMARK(five_line_script)->UseRealTime()->Unit(benchmark::kSecond)->Iterations(1)->Repetitions(5);

}  // namespace
