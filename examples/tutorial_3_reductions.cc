// Tutorial 3: a sum of any length, spread over threads and over vector lanes.
#include <taut/taut.h>

#include <algorithm>
#include <iostream>
using namespace taut;

int main() {
  Expr n = size_var("n");
  Tensor x = placeholder({n}, DType::f32, "x");
  Axis k = reduce_axis(n, "k");
  Tensor squares = compute({}, [&] { return sum(x(k) * x(k), {k}); }, "squares");

  Schedule s({squares});
  auto [chunk, within] = s[squares].split(k, 8192);
  Tensor partial = s.rfactor(squares, chunk);
  s[partial].parallel(partial.axis(0));
  s[partial].vectorize(s[partial].split(within, 16).second);
  std::cout << s;

  Array in({100'000}, DType::f32), out({}, DType::f32);
  std::ranges::fill(in.values<float>(), 2);
  Kernel kernel = build(s, {x, squares}, {.checked = true});
  kernel(in, out);
  for (const StageProfile& stage : kernel.profile()) std::cout << stage.name << ": " << stage.evaluations << '\n';
  return out.values<float>()[0] == 400'000 ? 0 : 1;
}
