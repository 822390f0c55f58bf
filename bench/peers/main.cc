// Times the kernels of bench/kernels against Halide, oneDNN, OpenBLAS and memcpy, and prints the tables of
// docs/performance.md. scripts/compare builds and runs it.
#include <fmt/format.h>
#include <taut/taut.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/reshape.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "bench/kernels/transpose.h"
#include "bench/peers/race.h"

namespace {

using namespace taut;
using namespace taut::kernels;
using namespace peers;
using enum Contender::Kind;

// A row of the table: a Taut schedule takes at most `limit` times as long as the fastest of some peers.
struct Goal {
  std::string contender;
  std::vector<std::string> peers;
  double limit;
};

struct Benchmark {
  std::string name;
  std::vector<Tensor> arguments;
  std::vector<Contender> contenders;
  std::vector<Goal> goals;
};

// The time to define the tensors counts as compile time, as it does for Halide.
template <class Definition, class... Sizes>
Contender by_taut(std::string name, Schedule (Definition::*schedule)(const Target&) const, Sizes... sizes) {
  const auto prepare = [=](const Arrays& arrays) -> Run {
    const Definition definition(sizes...);
    const Kernel kernel = build((definition.*schedule)(find_target()), definition.arguments());
    return [=] { kernel.run(arrays); };
  };
  return {std::move(name), compiler, prepare};
}

Run copy_bytes(const Arrays& arrays) {
  const Array& to = arrays.back();
  return [=] { std::memcpy(to.data(), arrays[0].data(), to.size() * byte_size(to.dtype())); };
}

struct Increment {
  Tensor input = placeholder({1}, DType::f32);
  Tensor output = compute({1}, [&](Expr i) { return input(i) + 1; });

  std::vector<Tensor> arguments() const { return {input, output}; }
  Schedule schedule(const Target& /*target*/) const { return Schedule({output}); }
};

const std::vector<std::string> libraries{"oneDNN sgemm", "oneDNN matmul", "OpenBLAS"};

Benchmark sgemm(int64_t m, int64_t n, int64_t k, double limit, decltype(&Sgemm::schedule) schedule = &Sgemm::schedule) {
  return {fmt::format("SGEMM {}x{}x{}", m, n, k),
          Sgemm(m, n, k).arguments(),
          {by_taut("Taut", schedule, m, n, k),
           {"Halide", compiler, halide::sgemm},
           {"oneDNN sgemm", library, onednn::sgemm},
           {"oneDNN matmul", library, onednn::matmul},
           {"OpenBLAS", library, openblas::sgemm}},
          {{"Taut", libraries, limit}}};
}

Benchmark with_symbolic_sizes(Benchmark product, double limit) {
  const Contender symbolic = by_taut("Taut, symbolic", &Sgemm::schedule, size_var(), size_var(), size_var());
  product.contenders.insert(product.contenders.begin() + 1, symbolic);
  product.goals.push_back({symbolic.name, libraries, limit});
  return product;
}

std::vector<Benchmark> all_benchmarks() {
  const Contender memcpy{"memcpy", ceiling, copy_bytes};
  return {
      {"Reshape",
       Reshape().arguments(),
       {by_taut("Taut", &Reshape::schedule),
        by_taut("Taut, tuned", &Reshape::tuned_schedule),
        {"Halide", compiler, halide::reshape},
        memcpy},
       {{"Taut", {"memcpy"}, 4}, {"Taut, tuned", {"memcpy"}, 1.75}}},
      sgemm(1024, 1024, 1024, 1, &Sgemm::large_schedule),
      with_symbolic_sizes(sgemm(1000, 999, 1001, 1), 1.1),
      sgemm(256, 256, 256, 1.25),
      sgemm(2048, 2048, 2048, 1.25, &Sgemm::large_schedule),
      sgemm(4096, 64, 4096, 1.25, &Sgemm::narrow_schedule),
      {"Conv",
       Conv().arguments(),
       {by_taut("Taut", &Conv::schedule), {"Halide", compiler, halide::conv}, {"oneDNN", library, onednn::conv}},
       {{"Taut", {"oneDNN"}, 1.05}}},
      {"Blur",
       Blur().arguments(),
       {by_taut("Taut", &Blur::schedule), {"Halide", compiler, halide::blur}, memcpy},
       {{"Taut", {"Halide"}, 0.95}}},
      {"Softmax",
       Softmax().arguments(),
       {by_taut("Taut", &Softmax::schedule),
        {"Halide", compiler, halide::softmax},
        {"oneDNN", library, onednn::softmax},
        memcpy},
       {{"Taut", {"Halide"}, 0.8}}},
      {"Transpose",
       Transpose().arguments(),
       {by_taut("Taut", &Transpose::schedule), {"Halide", compiler, halide::transpose}, memcpy},
       {{"Taut", {"Halide"}, 0.6}}},
      {"Embedding bag",
       EmbeddingBag().arguments(),
       {by_taut("Taut", &EmbeddingBag::schedule), {"Halide", compiler, halide::embedding_bag}},
       {{"Taut", {"Halide"}, 1}}},
      {"argmax, gather",
       ArgmaxGather().arguments(),
       {by_taut("Taut", &ArgmaxGather::schedule), {"Halide", compiler, halide::argmax_gather}},
       {{"Taut", {"Halide"}, 1.25}}},
      {"Trivial call",
       Increment().arguments(),
       {by_taut("Taut", &Increment::schedule),
        {"Halide", compiler, halide::increment_by_realize},
        {"Halide Callable", library, halide::increment_by_callable}},
       {{"Taut", {"Halide"}, 0.5}}},
  };
}

// Floats are small multiples of 1/16, so that sums of products are exact in any order. An i64 picks a row of the
// first array. 16-bit numbers are small enough to add three.
Arrays random_arrays(const std::vector<Tensor>& arguments) {
  std::mt19937 random;
  Arrays arrays;
  for (const Tensor& tensor : arguments) {
    const Array& array = arrays.emplace_back(tensor.shape(), tensor.dtype());
    if (tensor.dtype() == DType::f32) {
      for (float& x : array.values<float>()) x = static_cast<float>(random() % 129) / 16 - 4;
    } else if (tensor.dtype() == DType::i64) {
      for (int64_t& row : array.values<int64_t>()) row = static_cast<int64_t>(random()) % arrays[0].shape()[0];
    } else {
      for (uint16_t& x : array.values<uint16_t>()) x = random() % 16384;
    }
  }
  return arrays;
}

std::string duration(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  return seconds < 1e-4 ? fmt::format("{:.3g} us", seconds * 1e6) : fmt::format("{:.3g} ms", seconds * 1e3);
}

std::string against(double ratio, double limit) {
  return fmt::format("{:.2f}{}", ratio, ratio > limit ? " (miss)" : "");
}

const Contender& named(const Benchmark& benchmark, const std::string& name) {
  return *std::ranges::find(benchmark.contenders, name, &Contender::name);
}

void print_goals(const Benchmark& benchmark) {
  for (const auto& [name, peers, limit] : benchmark.goals) {
    const auto time_of = [&](const std::string& contender) { return named(benchmark, contender).call[0]; };
    const std::string fastest = std::ranges::min(peers, {}, time_of);
    const Contender &taut = named(benchmark, name), &halide = named(benchmark, "Halide");
    fmt::print("| {}{} | {}x {} | {} | {:.2f} | {} |\n", benchmark.name, name.substr(std::strlen("Taut")), limit,
               fastest, against(taut.call[0] / time_of(fastest), limit), taut.call[0] / halide.call[0],
               against(taut.compile / halide.compile, 0.33));
  }
}

void print_times(const Benchmark& benchmark) {
  for (std::string title = benchmark.name; const Contender& contender : benchmark.contenders) {
    const auto [one, two] = contender.call;
    fmt::print("| {} | {} | {} | {} | {} |\n", std::exchange(title, ""), contender.name, duration(one),
               contender.kind == ceiling ? "|" : fmt::format("{} | {:.2f}", duration(two), one / two),
               contender.kind == compiler ? duration(contender.compile) : "");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const int rounds = argc > 2 ? std::atoi(argv[2]) : 20;
  std::vector<Benchmark> benchmarks = all_benchmarks();
  if (argc > 1) std::erase_if(benchmarks, [&](const Benchmark& b) { return !b.name.starts_with(argv[1]); });
  if (argc > 3 || rounds < 1 || benchmarks.empty()) {
    throw std::runtime_error("usage: scripts/compare [KERNEL [ROUNDS]], where KERNEL starts a name, such as SGEMM");
  }

  for (Benchmark& benchmark : benchmarks) {
    fmt::print(stderr, "{}\n", benchmark.name);
    race(benchmark.contenders, random_arrays(benchmark.arguments), rounds);
  }
  fmt::print("{}; {}; {}\n\n", halide::version(), onednn::version(), openblas::version());
  fmt::print(
      "| Kernel | Target | Taut / that peer | Taut / Halide | Compile time / Halide's |\n|---|---|---|---|---|\n");
  std::ranges::for_each(benchmarks, print_goals);
  fmt::print("\n| Kernel | Contender | 1 thread | 2 threads | Speed-up | Compile time |\n|---|---|---|---|---|---|\n");
  std::ranges::for_each(benchmarks, print_times);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
