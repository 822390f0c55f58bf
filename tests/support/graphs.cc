#include "tests/support/graphs.h"

namespace taut::test {
namespace {

using Indices = std::vector<Expr>;

Expr window_sum(const Tensor& source, const Indices& corner, int width, size_t axis) {
  if (axis == corner.size()) return source(corner);
  Expr total = window_sum(source, corner, width, axis + 1);
  Indices shifted = corner;
  for (int offset = 1; offset < width; ++offset) {
    shifted[axis] = corner[axis] + offset;
    total = total + window_sum(source, shifted, width, axis + 1);
  }
  return total;
}

}  // namespace

Tensor copy_of(const Tensor& source, const Name& name) {
  return compute(source.shape(), [&](const Indices& i) { return source(i); }, name);
}

Tensor plus_one(const Tensor& source, const Name& name) {
  return compute(source.shape(), [&](const Indices& i) { return source(i) + 1; }, name);
}

Tensor row_sums(const Tensor& source, const Name& name) {
  const Axis k = reduce_axis(source.shape().back(), "k");
  const auto row_sum = [&](Indices i) {
    i.push_back(k);
    return sum(source(i), {k});
  };
  return compute(Indices(source.shape().begin(), source.shape().end() - 1), row_sum, name);
}

Tensor matrix_product(const Tensor& a, const Tensor& b, const Name& name) {
  const Axis k = reduce_axis(a.shape()[1], "k");
  return compute({a.shape()[0], b.shape()[1]}, [&](Expr i, Expr j) { return sum(a(i, k) * b(k, j), {k}); }, name);
}

Tensor window_sums(const Tensor& source, int width, const Name& name) {
  Indices shape = source.shape();
  for (Expr& extent : shape) extent = extent - (width - 1);
  return compute(shape, [&](const Indices& i) { return window_sum(source, i, width, 0); }, name);
}

Chain::Chain(const Shape& shape) : a(placeholder(shape, DType::f32, "A")), b(plus_one(a, "B")), c(plus_one(b, "C")) {}

}  // namespace taut::test
