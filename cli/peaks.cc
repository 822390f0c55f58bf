#include "cli/peaks.h"

#include <taut/taut.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace taut::cli {
namespace {

constexpr int64_t tasks = 256;

// For `tasks` rows, each of which keeps `width` sums of `steps` terms in registers.
double best_seconds(const Tensor& x, int64_t width, int64_t steps, const std::function<Expr(Expr, Expr, Expr)>& term,
                    int threads) {
  const Axis k = reduce_axis(steps);
  const Tensor sums = compute({tasks, width}, [&](const Expr& i, const Expr& j) { return sum(term(i, k, j), {k}); });
  const Schedule s({sums});
  s[sums].reorder({k, sums.axis(1)}).parallel(sums.axis(0));
  const auto [vector, lane] = s[sums].split(sums.axis(1), find_target().lanes(DType::f32));
  s[sums].unroll(vector).vectorize(lane);
  const Kernel kernel = build(s, {x, sums}, {.threads = threads});
  const Array input(x.shape(), x.dtype()), output(sums.shape(), sums.dtype());
  std::memset(input.data(), 0x3c, input.size() * sizeof(float));  // Pages that were never written would all be one.
  double best = INFINITY;
  for (int round = 0; round < 5; ++round) best = std::min(best, seconds_of([&] { kernel(input, output); }));
  return best;
}

}  // namespace

double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Peaks measure_peaks(int threads) {
  const Target target = find_target();
  const int64_t width = 12 * target.lanes(DType::f32);  // Enough sums to keep two multipliers busy.
  constexpr int64_t products = 1 << 14, short_row = 1 << 10;
  const Tensor factors = placeholder({short_row + width}, DType::f32);
  const auto product = [&](const Expr& /*i*/, const Expr& k, const Expr& j) {
    return factors(k % short_row) * factors(j % 16 + short_row);
  };
  const double multiplying = best_seconds(factors, width, products, product, threads);

  const int64_t steps =
      std::clamp(4 * target.caches.l3_bytes, int64_t{128} << 20, int64_t{512} << 20) / (tasks * width * 4);
  const Tensor large = placeholder({tasks, steps, width}, DType::f32);
  const double reading = best_seconds(
      large, width, steps, [&](const Expr& i, const Expr& k, const Expr& j) { return large(i, k, j); }, threads);
  return {static_cast<double>(2 * tasks * width * products) / multiplying,
          static_cast<double>(4 * tasks * steps * width) / reading};
}

}  // namespace taut::cli
