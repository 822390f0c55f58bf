// Tutorial 1: say what to compute, say how, look at the loops, and run them. docs/tutorial.md explains each step.
#include <taut/taut.h>

#include <iostream>
#include <numeric>
using namespace taut;

int main() {
  Tensor x = placeholder({21}, DType::f32, "x");
  Tensor y = compute({21}, [&](Expr i) { return 2 * x(i) + 1; }, "y");

  Schedule s({y});
  auto [outer, inner] = s[y].split(y.axis(0), 8);
  s[y].vectorize(inner);
  std::cout << lower(s, {x, y});

  Kernel kernel = build(s, {x, y});
  Array in({21}, DType::f32), out({21}, DType::f32);
  std::iota(in.values<float>().begin(), in.values<float>().end(), 0.0F);
  kernel(in, out);
  std::cout << "y[20] = " << out.values<float>()[20] << '\n';

  try {
    s[y].split(y.axis(0), 4);
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
  return out.values<float>()[20] == 41 ? 0 : 1;
}
