// The converters for Fourier transforms, and for the windows and filters that go with them.
#include <fmt/format.h>
#include <taut/ops_images.h>

#include <numbers>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

Expr only_size(const Node& node, int k) {
  const Tuple elements = node.elements(k);
  if (elements.size() != 1 || !is_integer(elements[0].dtype())) {
    throw Error(fmt::format("its input {} must be one integer", k));
  }
  return cast(DType::i64, elements[0]);
}

// Cuts an axis, or lengthens it with zeros.
Tensor with_length(const Tensor& x, int axis, const Expr& length) {
  Tuple after(x.rank(), 0);
  after[axis] = length - x.shape()[axis];
  return length.same_as(x.shape()[axis]) ? x : op::pad(x, Tuple(x.rank(), 0), after);
}

// The whole spectrum of a real signal, whose upper half mirrors the lower with the imaginary parts negated.
Tensor with_upper_half(const Tensor& lower, int axis, const Expr& length) {
  const Tensor half = with_length(with_length(lower, axis, (length / 2) + 1), lower.rank() - 1, 2);
  Tuple shape = half.shape();
  shape[axis] = length;
  return compute(shape, [&](Tuple i) {
    const Expr is_negated = i[axis] > length / 2 && i.back() == 1;
    i[axis] = min(i[axis], length - i[axis]);
    return select(is_negated, -half(i), half(i));
  });
}

Tensors fourier_transform(const Node& node) {
  const Tensor x = node.input(0);
  const int axis = node.has_input(2) ? counted_from_0(fixed(node, only_size(node, 2), "its axis"), x.rank())
                                     : axis_of(node, node.opset() < 20 ? 1 : -2, x.rank());
  const bool is_inverse = flag(node, "inverse");
  const bool gives_reals = is_inverse && flag(node, "onesided");
  const Expr usual = gives_reals ? 2 * (x.shape()[axis] - 1) : x.shape()[axis];
  const Expr length = node.has_input(1) ? only_size(node, 1) : usual;
  const Tensor y = op::dft((gives_reals ? with_upper_half : with_length)(x, axis, length), axis, {is_inverse});
  if (gives_reals) return {op::slice(y, {{.axis = -1, .end = 1}})};
  return {flag(node, "onesided") ? op::slice(y, {{.axis = axis, .end = (length / 2) + 1}}) : y};
}

Tensors short_time_transform(const Node& node) {
  // PyTorch leaves out the axis of the parts.
  const Tensor signal = node.input(0).rank() == 2 ? op::expand_dims(node.input(0), {2}) : node.input(0);
  if (signal.rank() != 3 || !is_float(signal.dtype())) throw Error("its signal must have three axes, and hold floats");
  const Expr step = only_size(node, 1);
  if (step.as_int().value_or(1) < 1) throw Error("its frame_step must be positive");
  Expr length = node.has_input(2) ? op::flatten(node.input(2)).shape()[0] : signal.shape()[1];
  if (node.has_input(3)) length = only_size(node, 3);
  const DType type = signal.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Tensor window = node.has_input(2) ? op::reshape(node.input(2), {length}) : Tensor();
  const Expr count = ((signal.shape()[1] - length) / step) + 1;
  const Tensor frames = compute({signal.shape()[0], count, length, signal.shape()[2]}, [&](const Tuple& i) {
    const Expr sample = cast(type, signal(i[0], (i[1] * step) + i[2], i[3]));
    return window.defined() ? sample * cast(type, window(i[2])) : sample;
  });
  const Tensor y = op::cast(op::dft(frames), signal.dtype());
  return {flag(node, "onesided", true) ? op::slice(y, {{.axis = 2, .end = (length / 2) + 1}}) : y};
}

DType output_datatype(const Node& node) { return detail::element_type(node.attribute<int64_t>("output_datatype", 1)); }

// a0 - a1 cos(angle) + a2 cos(2 angle)
Tensors cosine_window(const Node& node, double a0, double a1, double a2) {
  const Expr size = only_size(node, 0);
  const Expr period = cast(DType::f64, flag(node, "periodic", true) ? size : size - 1);
  return {compute({size}, [&](const Expr& i) {
    const Expr angle = cast(DType::f64, i) * (2 * std::numbers::pi) / period;
    return cast(output_datatype(node), a0 - (a1 * cos(angle)) + (a2 * cos(2 * angle)));
  })};
}

Tensors hamming_window(const Node& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.attribute<double>("alpha", 0.54), node.attribute<double>("beta", 0.46), 0);
}

// Band j is a triangle over the bins from edge j to edge j + 2. The edges are evenly spaced in log(1 + f / 700).
Tensors mel_weight_matrix(const Node& node) {
  const Expr bands = only_size(node, 0);
  const Expr length = only_size(node, 1);
  const auto number = [&](int k) { return cast(DType::f64, op::reshape(node.input(k), {})()); };
  const Expr low = log(1 + (number(3) / 700));
  const Expr step = (log(1 + (number(4) / 700)) - low) / cast(DType::f64, bands + 2);
  const Tensor edges = compute({bands + 2}, [&](const Expr& j) {
    const Expr hertz = 700 * (exp(low + (cast(DType::f64, j) * step)) - 1);
    return floor(cast(DType::f64, length + 1) * hertz / number(2));
  });
  return {compute({(length / 2) + 1, bands}, [&](const Expr& i, const Expr& j) {
    const Expr bin = cast(DType::f64, i);
    const Expr peak = edges(j + 1);
    const Expr foot = select(bin < peak, edges(j), edges(j + 2));
    return cast(output_datatype(node),
                select(bin == peak, 1, select(foot == peak, 0, max((bin - foot) / (peak - foot), 0))));
  })};
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow",
       {[](const Node& node) { return cosine_window(node, 0.42, 0.5, 0.08); }, {"output_datatype", "periodic"}, {0}}},
      {"DFT", {fourier_transform, {"axis", "inverse", "onesided"}, {1, 2}}},
      {"HammingWindow", {hamming_window, {"alpha", "beta", "output_datatype", "periodic"}, {0}}},
      {"HannWindow",
       {[](const Node& node) { return cosine_window(node, 0.5, 0.5, 0); }, {"output_datatype", "periodic"}, {0}}},
      {"MelWeightMatrix", {mel_weight_matrix, {"output_datatype"}, {0, 1}}},
      {"STFT", {short_time_transform, {"onesided"}, {1, 3}}},
  };
}

}  // namespace taut::importer
