// Times the kernels of bench/kernels against the peers of peers.h. scripts/compare builds and runs it.
//
// The table of docs/performance.md goes to stdout. Progress and the report of targets go to stderr.
#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <stdexcept>

#include "bench/peers/report.h"

namespace {

using namespace peers;
using taut::Array;
using taut::DType;
using taut::Tensor;

// A neighbour on the host can slow a few turns, so a miss gets this many times the rounds before it is believed.
constexpr int more_rounds_after_a_miss = 3;
constexpr double seconds_to_tune = 60;

struct Options {
  bool check = false;
  std::string kernel = {};
  int rounds = 20;
};

[[noreturn]] void refuse_usage() {
  throw std::runtime_error(
      "usage: scripts/compare [--check] [KERNEL [ROUNDS]], where KERNEL starts a name, such as SGEMM");
}

Options options_from(std::vector<std::string> words) {
  Options options{.check = std::erase(words, "--check") > 0};
  if (!words.empty()) options.kernel = words[0];
  if (words.size() > 1) options.rounds = std::atoi(words[1].c_str());
  if (words.size() > 2 || options.rounds < 1) refuse_usage();
  return options;
}

// Floats are small multiples of 1/16, so that sums of products are exact in any order. An i64 picks a row of the
// first array. 16-bit numbers are small enough to add three. A u8 is below 128, since oneDNN saturates on larger ones
// where there is no VNNI.
Arrays random_arrays(const std::vector<Tensor>& arguments) {
  std::mt19937 random;
  Arrays arrays;
  for (const Tensor& tensor : arguments) {
    const Array& array = arrays.emplace_back(tensor.shape(), tensor.dtype());
    if (tensor.dtype() == DType::f32) {
      for (float& x : array.values<float>()) x = static_cast<float>(random() % 129) / 16 - 4;
    } else if (tensor.dtype() == DType::i64) {
      for (int64_t& row : array.values<int64_t>()) row = static_cast<int64_t>(random()) % arrays[0].shape()[0];
    } else if (tensor.dtype() == DType::i32) {
      for (int32_t& x : array.values<int32_t>()) x = static_cast<int32_t>(random() % 129) - 64;
    } else if (tensor.dtype() == DType::u8) {
      for (uint8_t& x : array.values<uint8_t>()) x = random() % 128;
    } else if (tensor.dtype() == DType::i8) {
      for (int8_t& x : array.values<int8_t>()) x = static_cast<int8_t>(random());
    } else if (byte_size(tensor.dtype()) == 2) {
      for (uint16_t& x : array.values<uint16_t>()) x = random() % 16384;
    }
  }
  return arrays;
}

void measure(Benchmark& benchmark, int rounds) {
  fmt::print(stderr, "{}, {} rounds\n", benchmark.name, rounds);
  const Arrays arrays = random_arrays(benchmark.arguments);
  if (benchmark.fill) benchmark.fill(arrays);
  race(benchmark.contenders, arrays, rounds, benchmark.tolerance);
  print_times(benchmark, stderr);
}

}  // namespace

int main(int argc, char** argv) try {
  const Options options = options_from({argv + 1, argv + argc});
  const bool is_tuned = options.kernel.starts_with("Tuned");
  std::vector<Benchmark> benchmarks = is_tuned ? tuned_image_benchmarks(seconds_to_tune) : all_benchmarks();
  std::erase_if(benchmarks, [&](const Benchmark& benchmark) { return !benchmark.name.starts_with(options.kernel); });
  if (benchmarks.empty()) refuse_usage();

  for (Benchmark& benchmark : benchmarks) measure(benchmark, options.rounds);
  if (is_tuned) return print_tuned_table(benchmarks, stdout) || !options.check ? 0 : 1;
  // This comes after all the first races, by when a busy neighbour may have gone. Every contender runs again.
  for (Benchmark& benchmark : benchmarks) {
    if (options.check && misses_a_target(benchmark)) measure(benchmark, more_rounds_after_a_miss * options.rounds);
  }

  fmt::print("{}; {}; {}{}\n\n", halide::version(), onednn::version(), openblas::version(), python::versions());
  print_table(benchmarks, stdout);
  std::fflush(stdout);
  if (!options.check) return 0;
  return print_targets(benchmarks, stderr) > 0 ? 1 : 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
