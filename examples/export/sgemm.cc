// Exports C = A B, for matrices of any size, to each file named: libsgemm.so or sgemm.o. Also writes sgemm.h.
#include <taut/taut.h>

using namespace taut;

int main(int count, char** files) {
  const Expr m = size_var("m"), n = size_var("n"), depth = size_var("depth");
  const Tensor a = placeholder({m, depth}, DType::f32, "A"), b = placeholder({depth, n}, DType::f32, "B");
  const Axis k = reduce_axis(depth, "k");
  const Tensor c = compute({m, n}, [&](Expr i, Expr j) { return sum(a(i, k) * b(k, j), {k}); }, "C");

  // To ship it to other machines, name their CPU: find_target("haswell"), or find_target("cortex-a72").
  const Target target = find_target();
  const Schedule s({c});
  const auto [strip, panel, row, lane] = s[c].tile(c.axis(0), c.axis(1), 4, 2 * target.lanes(DType::f32));
  s[c].reorder({strip, panel, k, row, lane}).parallel(strip).unroll(row).vectorize(lane);

  for (int i = 1; i < count; ++i) export_kernel(s, {a, b, c}, files[i], {.build = {.cpu = target.cpu}});
}
