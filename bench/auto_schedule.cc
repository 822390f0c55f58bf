// The automatic schedule of each kernel in bench/kernels against its hand-written one, in turns on one thread.
//
//   bench_auto_schedule --check           fails if that takes over 1.5 times as long on one, or 1.15 times on all
//   bench_auto_schedule SECONDS [NAME]    tunes for that long instead, and only the kernels whose names start so
#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "kernels/argmax_gather.h"
#include "kernels/attention.h"
#include "kernels/bilateral_grid.h"
#include "kernels/blur.h"
#include "kernels/conv.h"
#include "kernels/csr_gemv.h"
#include "kernels/demosaic.h"
#include "kernels/embedding_bag.h"
#include "kernels/equalize.h"
#include "kernels/four_bit_gemv.h"
#include "kernels/harris.h"
#include "kernels/iir_blur.h"
#include "kernels/integer_gemm.h"
#include "kernels/local_laplacian.h"
#include "kernels/prefix_sum.h"
#include "kernels/reshape.h"
#include "kernels/sgemm.h"
#include "kernels/softmax.h"
#include "kernels/transpose.h"
#include "timing.h"

namespace {

using namespace taut;
using namespace taut::kernels;

double tuning_seconds = 0;
std::string_view chosen_kernels;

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
      std::ranges::generate(array.values<float>(), [&] { return static_cast<float>(random() % 64) / 64; });
    } else if (array.dtype() == DType::i64) {
      std::ranges::generate(array.values<int64_t>(), [&] { return random() % arrays[0].shape()[0]; });
    } else if (byte_size(array.dtype()) == 2) {
      std::ranges::generate(array.values<uint16_t>(), [&] { return random() % 4096; });
    } else {
      std::ranges::generate(std::span(static_cast<uint8_t*>(array.data()), array.size() * byte_size(array.dtype())),
                            random);
    }
  }
}

// Each row has the same number of entries.
void fill_sparse(const std::vector<Array>& arrays) {
  fill(arrays);
  const int64_t per_row = arrays[1].size() / (arrays[0].size() - 1);
  std::ranges::generate(arrays[0].values<int32_t>(), [&, row = 0]() mutable { return per_row * row++; });
  for (int32_t& column : arrays[1].values<int32_t>()) {
    column = static_cast<int32_t>(static_cast<uint32_t>(column) % arrays[3].size());
  }
}

// Floats agree to within a share of the largest, since a schedule may regroup their sums.
bool agree(const Array& a, const Array& b) {
  if (a.dtype() != DType::f32) return std::memcmp(a.data(), b.data(), a.size() * byte_size(a.dtype())) == 0;
  const float largest = std::abs(std::ranges::max(b.values<float>(), {}, [](float y) { return std::abs(y); }));
  return std::ranges::equal(a.values<float>(), b.values<float>(),
                            [&](float x, float y) { return std::abs(x - y) <= 1e-5 * largest; });
}

// Prints a row of the table, and gives the ratio.
template <class Definition>
double compare(const char* name, const Definition& kernel,
               Schedule (Definition::*by_hand)(const Target&) const = &Definition::schedule,
               void (*fill_in)(const std::vector<Array>&) = fill) {
  if (!std::string_view(name).starts_with(chosen_kernels)) return 1;
  const std::vector<Tensor> arguments = kernel.arguments();
  std::vector<Array> arrays;
  for (const Tensor& tensor : arguments) arrays.emplace_back(tensor.shape(), tensor.dtype());
  fill_in(arrays);
  Schedule s({arguments.back()});
  const double deciding = thread_seconds_for([&] {
    const TuneOptions tuning{.seconds = tuning_seconds, .cached = false};
    const std::string choices =
        tuning_seconds > 0 ? tune(s, arguments, {arrays.begin(), arrays.end() - 1}, tuning) : auto_schedule(s);
    if (!chosen_kernels.empty()) std::fputs(choices.c_str(), stderr);
  });
  const Schedule written = (kernel.*by_hand)(find_target());
  const std::array kernels{build(s, arguments), build(written, arguments)};

  // Inlining changes which products are fused with sums, and an image of integers may show that last bit.
  build(written, arguments, {.strict_floats = true}).run(arrays);
  const Array expected = std::exchange(arrays.back(), Array(arrays.back().shape(), arrays.back().dtype()));
  build(s, arguments, {.strict_floats = true}).run(arrays);
  if (!agree(arrays.back(), expected)) throw Error(std::string(name) + ": the two schedules disagree");
  const int calls = 1 + static_cast<int>(2e-3 / thread_seconds_for([&] { kernels[0].run(arrays); }));

  std::array best{HUGE_VAL, HUGE_VAL};
  for (int turn = 0; turn < 30; ++turn) {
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

int main(int count, char** words) {
  const bool checks = count == 2 && std::string_view(words[1]) == "--check";
  if (count > 1 && !checks) tuning_seconds = std::strtod(words[1], nullptr);
  if (count > 1 && !checks && tuning_seconds <= 0) {
    std::fputs("usage: scripts/bench auto_schedule [--check | SECONDS [NAME]]\n", stderr);
    return 2;
  }
  if (count > 2) chosen_kernels = words[2];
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
      compare("u8 x i8 product", IntegerGemm(1024, 1024, 1024)),
      compare("Matrix x vector, 4 bits", FourBitGemv(64, 128)),
      compare("Attention", Attention(12, 1024, 64, Mask::none)),
      compare("Attention, causal", Attention(12, 1024, 64, Mask::causal)),
      compare("Recursive blur", IirBlur()),
      compare("Histogram equalisation", Equalize()),
      compare("Bilateral grid", BilateralGrid()),
      compare("Local Laplacian", LocalLaplacian()),
      compare("Demosaic", Demosaic()),
      compare("Harris corners", Harris()),
      compare("Prefix sum", PrefixSum(1 << 16, DType::i32)),
      compare("CSR matrix x vector", CsrGemv(1 << 14, 1 << 14, 1 << 20), &CsrGemv::schedule, fill_sparse),
  };
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  const double together = std::exp(logarithms / ratios.size());
  if (chosen_kernels.empty()) std::printf("| Geometric mean | | | %.2f | |\n", together);
  return checks && (together > 1.15 || std::ranges::max(ratios) > 1.5) ? 1 : 0;
}
