// Tutorial 4: a matrix product, made fast in three steps.
#include <taut/taut.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
using namespace taut;

int main() {
  const int64_t n = 500;
  Tensor a = placeholder({n, n}, DType::f32, "A"), b = placeholder({n, n}, DType::f32, "B");
  Axis k = reduce_axis(n, "k");
  Tensor c = compute({n, n}, [&](Expr i, Expr j) { return sum(a(i, k) * b(k, j), {k}); }, "C");

  Array left({n, n}, DType::f32), right({n, n}, DType::f32), expected({n, n}, DType::f32);
  for (int e = 0; float& value : left.values<float>()) value = e++ % 7;
  for (int e = 0; float& value : right.values<float>()) value = e++ % 11;
  Schedule s({c});
  build(s, {a, b, c})(left, right, expected);

  bool is_right = true;
  const auto measure = [&](const char* step) {
    Kernel kernel = build(s, {a, b, c});
    Array out({n, n}, DType::f32);
    double best = HUGE_VAL;
    for (int run = 0; run < 5; ++run) {
      const auto start = std::chrono::steady_clock::now();
      kernel(left, right, out);
      best = std::min(best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
    }
    std::cout << step << ": " << std::lround(2 * n * n * n / best) << " GFLOP/s\n";
    is_right = is_right && std::ranges::equal(out.values<float>(), expected.values<float>());
  };
  measure("as written");

  // 1. Keep a tile of C in registers.
  const Target target = find_target();
  const int64_t width = target.vector_registers / 8 * target.lanes(DType::f32);
  auto [strip, panel, row, lane] = s[c].tile(c.axis(0), c.axis(1), 6, width);
  s[c].reorder({panel, strip, k, row, lane}).unroll(row).vectorize(lane);
  measure("a tile in registers");

  // 2. Copy the columns of B that a panel reads, so that they lie together.
  Tensor packed = s.cache_read(b, "packed", {c});
  s[packed].compute_at(s[c], panel).vectorize(packed.axis(1));
  measure("B packed");

  // 3. Share the panels among threads.
  s[c].parallel(panel);
  measure("on all threads");
  return is_right ? 0 : 1;
}
