// The automatic schedule of each kernel in bench/kernels against its hand-written one, in turns on one thread.
#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "kernels/argmax_gather.h"
#include "kernels/blur.h"
#include "kernels/conv.h"
#include "kernels/embedding_bag.h"
#include "kernels/reshape.h"
#include "kernels/sgemm.h"
#include "kernels/softmax.h"
#include "kernels/transpose.h"
#include "timing.h"

namespace {

using namespace taut;
using namespace taut::kernels;

// Of this thread alone, so that other work on the machine counts for less.
template <class Action>
double thread_seconds_for(const Action& action) {
  return bench::seconds_for(action, bench::Clock::thread);
}

// An i64 picks a row of the first array.
void fill(const std::vector<Array>& arrays) {
  std::mt19937 random;
  for (const Array& array : arrays) {
    if (array.dtype() == DType::f32) {
      std::ranges::generate(array.values<float>(), [&] { return static_cast<float>(random() % 64) / 16; });
    } else if (array.dtype() == DType::i64) {
      std::ranges::generate(array.values<int64_t>(), [&] { return random() % arrays[0].shape()[0]; });
    } else {
      std::ranges::generate(array.values<uint16_t>(), [&] { return random() % 10000; });
    }
  }
}

bool agree(const Array& a, const Array& b) {
  if (a.dtype() != DType::f32) return std::memcmp(a.data(), b.data(), a.size() * byte_size(a.dtype())) == 0;
  return std::ranges::equal(a.values<float>(), b.values<float>(),
                            [](float x, float y) { return std::abs(x - y) <= 1e-5 * y; });
}

// Prints a row of the table, and gives the ratio.
template <class Definition>
double compare(const char* name, const Definition& kernel,
               Schedule (Definition::*by_hand)(const Target&) const = &Definition::schedule) {
  const std::vector<Tensor> arguments = kernel.arguments();
  Schedule s({arguments.back()});
  const double deciding = thread_seconds_for([&] { auto_schedule(s); });
  const std::array kernels{build(s, arguments), build((kernel.*by_hand)(find_target()), arguments)};

  std::vector<Array> arrays;
  for (const Tensor& tensor : arguments) arrays.emplace_back(tensor.shape(), tensor.dtype());
  fill(arrays);
  kernels[1].run(arrays);
  const Array expected = std::exchange(arrays.back(), Array(arrays.back().shape(), arrays.back().dtype()));
  const int calls = 1 + static_cast<int>(2e-3 / thread_seconds_for([&] { kernels[0].run(arrays); }));
  if (!agree(arrays.back(), expected)) throw Error(std::string(name) + ": the two schedules disagree");

  std::array best{HUGE_VAL, HUGE_VAL};
  for (int turn = 0; turn < 120; ++turn) {
    const int k = turn / 3 % 2;  // Three turns each, so that a kernel finds the caches as it leaves them.
    best[k] = std::min(best[k], thread_seconds_for([&] {
                                  for (int call = 0; call < calls; ++call) kernels[k].run(arrays);
                                }) / calls);
  }
  std::printf("| %s | %.3g | %.3g | %.2f | %.1f |\n", name, best[0] * 1e3, best[1] * 1e3, best[0] / best[1],
              deciding * 1e3);
  return best[0] / best[1];
}

}  // namespace

int main() {
  setenv("TAUT_NUM_THREADS", "1", 1);
  find_target();  // Starts LLVM, which is not part of what is timed.
  std::printf("| Kernel | Automatic, ms | By hand, ms | Ratio | `auto_schedule`, ms |\n|---|---|---|---|---|\n");
  const std::array ratios{
      compare("Reshape", Reshape(), &Reshape::tuned_schedule),
      compare("SGEMM 1024x1024x1024", Sgemm(1024, 1024, 1024)),
      compare("SGEMM 1000x999x1001", Sgemm(1000, 999, 1001)),
      compare("Conv", Conv()),
      compare("Blur", Blur()),
      compare("Softmax", Softmax()),
      compare("Transpose", Transpose()),
      compare("Embedding bag", EmbeddingBag()),
      compare("argmax, gather", ArgmaxGather()),
  };
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  std::printf("| Geometric mean | | | %.2f | |\n", std::exp(logarithms / ratios.size()));
}
