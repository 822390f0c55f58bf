// A 50 x 70 by 70 x 41 matrix product on a 16 x 16 x 16 instruction. The tiles at the edges are padded with zeros.
#include <taut/taut.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <random>
using namespace taut;

namespace {

Tensor product(const Tensor& a, const Tensor& b, const Name& name) {
  Axis k = reduce_axis(a.shape()[1], "k");
  const auto element = [&](Expr i, Expr j) { return sum(cast(DType::i32, a(i, k)) * cast(DType::i32, b(k, j)), {k}); };
  return compute({a.shape()[0], b.shape()[1]}, element, name);
}

}  // namespace

int main() {
  // What the instruction computes, and a function that stands in for it. A sum adds to its output.
  int calls = 0;
  Tensor left = placeholder({16, 16}, DType::i8, "left"), right = placeholder({16, 16}, DType::i8, "right");
  Intrinsic mma(product(left, right, "mma"), {left, right}, [&](const auto& in, const BufferWindow& out) {
    const BufferWindow &x = in[0], &y = in[1];
    for (int i = 0; i < 16; ++i) {
      for (int j = 0; j < 16; ++j) {
        for (int k = 0; k < 16; ++k) out.at<int32_t>(i, j) += x.at<int8_t>(i, k) * y.at<int8_t>(k, j);
      }
    }
    ++calls;
  });

  constexpr int rows = 50, depth = 70, columns = 41;
  Tensor a = placeholder({rows, depth}, DType::i8, "A"), b = placeholder({depth, columns}, DType::i8, "B");
  Tensor c = product(a, b, "C");
  Schedule s({c});
  auto [io, jo, ii, ji] = s[c].tile(c.axis(0), c.axis(1), 16, 16);
  auto [ko, ki] = s[c].split(c.reduce_axis(0), 16);
  s[c].reorder({ko, ii, ji, ki}).tensorize(ii, mma);
  std::cout << s;

  Array x({rows, depth}, DType::i8), y({depth, columns}, DType::i8), z({rows, columns}, DType::i32);
  std::minstd_rand random;
  for (const Array& input : {x, y}) {
    std::ranges::generate(input.values<int8_t>(), [&] { return static_cast<int8_t>(random()); });
  }
  build(s, {a, b, c}, {.checked = true})(x, y, z);  // Throws if the function and its definition differ.
  std::ranges::fill(z.values<int32_t>(), -1);
  calls = 0;
  build(s, {a, b, c})(x, y, z);

  int wrong = 0;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      int32_t total = 0;
      for (int k = 0; k < depth; ++k) {
        total += x.values<int8_t>()[(i * depth) + k] * y.values<int8_t>()[(k * columns) + j];
      }
      wrong += total == z.values<int32_t>()[(i * columns) + j] ? 0 : 1;
    }
  }
  std::cout << calls << " calls of the instruction, and " << wrong << " wrong elements.\n";
  return wrong == 0 && calls == 4 * 3 * 5 ? 0 : 1;
}
