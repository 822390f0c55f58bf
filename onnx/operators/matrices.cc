// The converters for products of matrices, and for the determinant.
#include <fmt/format.h>
#include <taut/ops_math.h>
#include <taut/recur.h>

#include <algorithm>

#include "onnx/operators.h"
#include "onnx/operators/activations.h"

namespace taut::importer {
namespace {

// Swaps the last two axes. A vector stays as it is.
Tensor transposed_if(bool is_transposed, const Tensor& x) {
  if (!is_transposed || x.rank() < 2) return x;
  Integers axes = axes_between(0, x.rank());
  std::swap(axes[x.rank() - 2], axes[x.rank() - 1]);
  return op::transpose(x, axes);
}

// x times an attribute. Integers become f64 for that.
Tensor scaled_by(const Node& node, const std::string& attribute, const Tensor& x) {
  const auto scale = node.attribute<double>(attribute, 1);
  return scale == 1 ? x : op::multiply(is_float(x.dtype()) ? x : op::cast(x, DType::f64), scale);
}

// alpha * A * B + beta * C, before it is rounded. From opset 29 on A may have any rank but 0.
Tensor unrounded_gemm(const Node& node) {
  const auto factor = [&](int k, const std::string& transposed) {
    if (node.input(k).rank() != 2 && (k == 1 || node.opset() < 29)) {
      throw Error(fmt::format("its input {} is not a matrix", k));
    }
    return transposed_if(flag(node, transposed), to_working_type(node.input(k)));
  };
  const Tensor a = factor(0, "transA");
  const Tensor product = scaled_by(node, "alpha", op::matmul(a, factor(1, "transB")));
  if (!node.has_input(2)) return product;
  // With a beta of 0 the shape of C is still checked, but not even a NaN in it reaches the result.
  const Tensor addend = op::broadcast_to(scaled_by(node, "beta", to_working_type(node.input(2))), product.shape());
  if (node.attribute<double>("beta", 1) == 0) return product;
  const bool has_scaled_integers = is_integer(a.dtype()) && (is_float(product.dtype()) || is_float(addend.dtype()));
  return has_scaled_integers ? op::add(to_type(product, DType::f64), to_type(addend, DType::f64))
                             : op::add(product, addend);
}

Tensors gemm(const Node& node) { return {to_type(unrounded_gemm(node), node.input(0).dtype())}; }

Tensors fused_gemm(const Node& node) {
  const auto parameter = [&](const std::string& name) {
    return node.has_attribute(name) ? std::optional(node.attribute<double>(name)) : std::nullopt;
  };
  const auto name = node.attribute<std::string>("activation");
  const auto second = parameter(name == "Selu" ? "activation_gamma" : "activation_beta");
  return {to_type(activated(name, unrounded_gemm(node), parameter("activation_alpha"), second), node.input(0).dtype())};
}

Tensors matrix_product(const Node& node) { return {op::matmul(node.input(0), node.input(1))}; }

Tensors fused_matrix_product(const Node& node) {
  const auto factor = [&](int k, const std::string& name) {
    Tensor x = to_working_type(node.input(k));
    // The rows come first, and the axes of the batch lie between them and the columns.
    if (flag(node, "transBatch" + name) && x.rank() > 2) {
      Integers axes = axes_between(0, x.rank());
      std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
      x = op::transpose(x, axes);
    }
    return transposed_if(flag(node, "trans" + name), x);
  };
  const Tensor a = factor(0, "A");
  return {to_type(scaled_by(node, "alpha", op::matmul(a, factor(1, "B"))), node.input(0).dtype())};
}

Tensors einstein_sum(const Node& node) {
  Tensors operands;
  for (int k = 0; k < node.input_count(); ++k) operands.push_back(node.input(k));
  return {op::einsum(node.attribute<std::string>("equation"), operands)};
}

// Each row meets the matrices of its own groups. The gather is inlined, so they are not copied.
Tensors grouped_product(const Node& node) {
  const Tensor groups = node.input(2);
  const Tensors operands{to_working_type(node.input(0)), to_working_type(op::gather(node.input(1), groups))};
  Tensor y = op::einsum(flag(node, "transB") ? "mk,msnk->msn" : "mk,mskn->msn", operands);
  if (node.has_input(3)) {
    y = op::add(y, op::broadcast_to(to_working_type(op::gather(node.input(3), groups)), y.shape()));
  }
  return {to_type(y, node.input(0).dtype())};
}

// Gaussian elimination in f64. Round t swaps the row with the largest pivot into place, and clears the column below it.
Tensors determinant(const Node& node) {
  const Tensor x = node.input(0);
  if (x.rank() < 2 || !is_float(x.dtype())) throw Error("its input must hold matrices of floats");
  const Tuple batch(x.shape().begin(), x.shape().end() - 2);
  const Expr n = x.shape().back();
  const Expr is_square = x.shape()[x.rank() - 2] == n;
  if (n.as_int() && x.shape()[x.rank() - 2].as_int().value_or(*n.as_int()) != n.as_int()) {
    throw Error("its matrices are not square");
  }
  const Tensor ones = compute(batch, [&](const Tuple& /*b*/) {
    return require(is_square, cast(DType::f64, 1), "Det: the matrices are not square");
  });
  if (n.as_int() == 0) return {to_type(ones, x.dtype())};
  // An index into the batch and then these.
  const auto within = [&](Tuple i, const Tuple& last) {
    i.resize(batch.size());
    i.insert(i.end(), last.begin(), last.end());
    return i;
  };
  const auto eliminate = [&](const Expr& t, const Tensors& state) {
    const Tensor& a = state[0];
    const auto magnitude = [&](const Tuple& i) { return select(i.back() < t, -1, abs(a(within(i, {i.back(), t})))); };
    const Tensor best = op::argmax(compute(within(batch, {n}), magnitude, "magnitude"), -1);
    const auto swapped = [&](const Tuple& i, const Expr& row, const Expr& column) {
      const Expr other = clamp(best(within(i, {})), 0, n - 1);
      return a(within(i, {select(row == t, other, select(row == other, t, row)), column}));
    };
    const auto cleared = [&](const Tuple& i) {
      const Expr& row = i[batch.size()];
      const Expr factor = select(row <= t || swapped(i, t, t) == 0, 0, swapped(i, row, t) / swapped(i, t, t));
      return swapped(i, row, i.back()) - (factor * swapped(i, t, i.back()));
    };
    const auto product = [&](const Tuple& b) { return state[1](b) * swapped(b, t, t) * select(best(b) == t, 1, -1); };
    return Tensors{compute(a.shape(), cleared, "cleared"), compute(batch, product, "product")};
  };
  const Tensor matrices = compute(within(batch, {n, n}), [&](const Tuple& i) { return cast(DType::f64, x(i)); });
  return {to_type(recur(n, {matrices, ones}, eliminate)[1], x.dtype())};
}

}  // namespace

Operators matrix_operators() {
  return {
      {"Det", {determinant}},
      {"Einsum", {einstein_sum, {"equation"}}},
      {"Gemm", {gemm, {"alpha", "beta", "broadcast", "transA", "transB"}}},
      {"GroupedMatMul", {grouped_product, {"transB"}}},
      {"MatMul", {matrix_product}},
      {"com.microsoft.FusedGemm",
       {fused_gemm,
        {"activation", "activation_alpha", "activation_beta", "activation_gamma", "alpha", "beta", "transA",
         "transB"}}},
      {"com.microsoft.FusedMatMul",
       {fused_matrix_product, {"alpha", "transA", "transB", "transBatchA", "transBatchB"}}},
  };
}

}  // namespace taut::importer
