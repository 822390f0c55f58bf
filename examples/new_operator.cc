// Adds an operator in one function, outside the library, and then schedules and matches it like any other.
#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <iostream>
using namespace taut;

// Each row of a matrix over its root mean square.
Tensor row_norm(const Tensor& x, double epsilon) {
  return define_operator("row_norm", {x}, {{"epsilon", epsilon}}, [&] {
    Expr width = x.shape()[1];
    Axis k = reduce_axis(width, "k");
    Tensor squares = compute({x.shape()[0]}, [&](Expr i) { return sum(x(i, k) * x(i, k), {k}); }, "squares");
    return compute(x.shape(),
                   [&](Expr i, Expr j) { return x(i, j) / sqrt(squares(i) / cast(x.dtype(), width) + epsilon); });
  });
}

int main() {
  Tensor x = placeholder({size_var("rows"), 16}, DType::f32, "x");
  Tensor y = row_norm(x, 1e-6);
  Tensor size = op::size(y), shape = op::shape_of(y);  // From the shape alone: neither reads y.
  std::cout << graph::to_string({y, size, shape}) << '\n';

  const bool matches = pattern::match(pattern::is_op("row_norm").has_attr("epsilon", 1e-6), y).has_value();

  Schedule s({y, size, shape});
  Tensor squares = stages_of(y)[0];
  s[squares].compute_at(s[y], y.axis(0));
  s[y].vectorize(y.axis(1));
  std::cout << lower(s, {x, y, size, shape});

  Array in({3, 16}, DType::f32), out({3, 16}, DType::f32), count({}, DType::i64), extents({2}, DType::i64);
  std::ranges::fill(in.values<float>(), -5.0F);
  build(s, {x, y, size, shape})(in, out, count, extents);

  const bool right = matches && count.values<int64_t>()[0] == 48 &&
                     std::ranges::equal(extents.values<int64_t>(), out.shape()) &&
                     std::ranges::all_of(out.values<float>(), [](float v) { return std::abs(v + 1) < 1e-5; });
  std::cout << (right ? "It matches, and its results are right.\n" : "A result is WRONG.\n");
  return right ? 0 : 1;
}
