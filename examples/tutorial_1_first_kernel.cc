// Tutorial 1: say what to compute, say how, look at the loops, and run them.
#include <taut/taut.h>

#include <iostream>
#include <numeric>
using namespace taut;

int main() {
  // What. The length is known only when the kernel is called.
  Expr n = size_var("n");
  Tensor x = placeholder({n}, DType::f32, "x");
  Tensor y = compute({n}, [&](Expr i) { return 2 * x(i) + 1; }, "y");

  // How: eight elements at a time. No schedule can change the result, so there is no tail to write.
  Schedule s({y});
  auto [outer, inner] = s[y].split(y.axis(0), 8);
  s[y].vectorize(inner);
  std::cout << lower(s, {x, y});

  Array in({21}, DType::f32), out({21}, DType::f32);
  std::iota(in.values<float>().begin(), in.values<float>().end(), 0.0F);
  Kernel kernel = build(s, {x, y});
  kernel(in, out);
  std::cout << "y[20] = " << out.values<float>()[20] << '\n';

  // A mistake is an Error with your line, the cause and a way out.
  try {
    s[y].split(y.axis(0), 4);
    return 1;
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
  return out.values<float>()[20] == 41 ? 0 : 1;
}
