// The library of operators, taut.op.
#include <nanobind/stl/tuple.h>
#include <taut/ops_attention.h>
#include <taut/ops_integer.h>
#include <taut/ops_math.h>

#include "python/bindings/bindings.h"

namespace taut::python {
namespace {

using namespace op;

void bind_elementwise(nb::module_& m) {
  m.def("elementwise", located(elementwise), "name"_a, "inputs"_a, "function"_a,
        "An operator that applies `function` to a list of one element of each input. Shapes broadcast.");
  for (const auto& [name, function, doc] : std::initializer_list<Named<decltype(&add)>>{
           {"add", add, "a + b."},
           {"subtract", subtract, "a - b."},
           {"multiply", multiply, "a * b."},
           {"divide", divide, "a / b. On integers it rounds down."},
           {"mod", mod, "The remainder of the quotient rounded down."},
           {"minimum", minimum, "The lesser of a and b."},
           {"maximum", maximum, "The greater of a and b."},
           {"truncated_divide", truncated_divide, "The quotient rounded toward zero."},
           {"truncated_mod", truncated_mod, "The remainder of the quotient rounded toward zero."},
           {"equal", equal, "a == b."},
           {"not_equal", not_equal, "a != b."},
           {"less", less, "a < b."},
           {"less_equal", less_equal, "a <= b."},
           {"greater", greater, "a > b."},
           {"greater_equal", greater_equal, "a >= b."},
           {"logical_and", logical_and, "a and b."},
           {"logical_or", logical_or, "a or b."},
           {"bitwise_and", bitwise_and, "a & b."},
           {"bitwise_or", bitwise_or, "a | b."},
           {"bitwise_xor", bitwise_xor, "a ^ b."},
           {"shift_left", op::shift_left, "a << b."},
           {"shift_right", op::shift_right, "a >> b."}}) {
    m.def(name, located(function), "a"_a, "b"_a, doc);
  }
  for (const auto& [name, function, doc] : std::initializer_list<Named<decltype(&negative)>>{
           {"negative", negative, "-x."},
           {"abs", op::abs, "The absolute values."},
           {"logical_not", logical_not, "not x."},
           {"exp", op::exp, "e to the power of x."},
           {"log", op::log, "The natural logarithms."},
           {"sqrt", op::sqrt, "The square roots."},
           {"sin", op::sin, "The sines."},
           {"cos", op::cos, "The cosines."},
           {"tanh", op::tanh, "The hyperbolic tangents."},
           {"erf", op::erf, "The error function."},
           {"sigmoid", op::sigmoid, "1 / (1 + exp(-x))."},
           {"gelu", gelu, "GELU, in the form with erf."},
           {"bitwise_not", bitwise_not, "~x."},
           {"expm1", op::expm1, "exp(x) - 1, with all its digits near 0."},
           {"log1p", op::log1p, "log(1 + x), with all its digits near 0."},
           {"tan", op::tan, "The tangents."},
           {"sinh", op::sinh, "The hyperbolic sines."},
           {"cosh", op::cosh, "The hyperbolic cosines."},
           {"asin", op::asin, "The inverse of `sin`."},
           {"acos", op::acos, "The inverse of `cos`."},
           {"atan", op::atan, "The inverse of `tan`."},
           {"asinh", op::asinh, "The inverse of `sinh`."},
           {"acosh", op::acosh, "The inverse of `cosh`."},
           {"atanh", op::atanh, "The inverse of `tanh`."},
           {"floor", op::floor, "Rounds down."},
           {"ceil", op::ceil, "Rounds up."},
           {"round", op::round, "Rounds to the nearest whole number. Ties go to even."},
           {"relu", relu, "max(x, 0)."},
           {"size", size, "The number of elements, as an i64 scalar."},
           {"shape_of", shape_of, "The extents, as an i64 vector."},
           {"flatten", flatten, "The same elements along one axis."}}) {
    m.def(name, located(function), "x"_a, doc);
  }
  m.def("pow", located(op::pow), "base"_a, "exponent"_a, "Floats or integers to a power.");
  m.def("atan2", located(op::atan2), "y"_a, "x"_a, "The angle of each point (x, y), from -pi to pi.");
  m.def("leaky_relu", located(leaky_relu), "x"_a, "slope"_a, "x, or x * slope where x is negative.");
  m.def("clip", located(clip), "x"_a, "low"_a, "high"_a, "min(max(x, low), high).");
  m.def("where", located(where), "condition"_a, "if_true"_a, "if_false"_a, "One of two values, by a condition.");
  m.def("identity", located(identity), "x"_a, "name"_a = "", "A copy, which may be given a name.");
  m.def("cast", located(op::cast), "x"_a, "dtype"_a, "Converts each element as `taut.cast` does.");
  m.def("checked_cast", located(checked_cast), "x"_a, "dtype"_a,
        "Converts between integer types. A value that does not fit is an Error.");
  m.def("declare_range", located(declare_range), "x"_a, "low"_a, "high"_a,
        "Declares that integers lie from `low` to `high`, both included. A value outside is an Error.");
  m.def("full", located(full), "shape"_a, "value"_a, "dtype"_a, "`value` in every element.");
  m.def("arange", located(arange), "begin"_a, "end"_a, "step"_a = 1, "dtype"_a = DType::i64,
        "begin, begin + step, ... up to but without `end`.");
  m.def("random_uniform", located(random_uniform), "shape"_a, "seed"_a, "dtype"_a = DType::f32,
        "Random floats from 0 up to but without 1. Each is a hash of the seed and of its position.");
  m.def("random_normal", located(random_normal), "shape"_a, "seed"_a, "dtype"_a = DType::f32,
        "Random floats with mean 0 and variance 1. Each is a hash of the seed and of its position.");
}

Tensor slice_by(const Tensor& x,
                const std::vector<std::tuple<int64_t, std::optional<Expr>, std::optional<Expr>, int64_t>>& parts) {
  std::vector<Slice> slices;
  for (const auto& [axis, begin, end, step] : parts) {
    slices.push_back({axis, begin.value_or(Expr()), end.value_or(Expr()), step});
  }
  return slice(x, slices, here());
}

void bind_arrangements(nb::module_& m) {
  m.def("reshape", located(reshape), "x"_a, "shape"_a, "Keeps the row-major order. One extent may be -1.");
  m.def("batch_flatten", located(batch_flatten), "x"_a, "axis"_a = 1,
        "To two axes: those before `axis`, and the rest.");
  m.def("squeeze", located(squeeze), "x"_a, "axes"_a = nb::tuple(), "Drops these axes of extent 1; by default all.");
  m.def("expand_dims", located(expand_dims), "x"_a, "axes"_a, "Adds axes of extent 1, at these places of the result.");
  m.def("transpose", located(transpose), "x"_a, "axes"_a = nb::tuple(),
        "Axis d of the result is `axes[d]` of x. By default the axes are reversed.");
  m.def("broadcast_to", located(broadcast_to), "x"_a, "shape"_a, "Stretches axes of extent 1, and adds leading ones.");
  m.def(
      "broadcast_shapes", [](const Shape& a, const Shape& b) { return Shape(broadcast_shapes(a, b, here())); }, "a"_a,
      "b"_a, "The shape to which two shapes broadcast.");
  m.def("tile", located(tile), "x"_a, "repeats"_a, "The whole of x, `repeats[d]` times along each axis d.");
  m.def("concat", located(concat), "parts"_a, "axis"_a = 0, "Joins tensors along an axis.");
  m.def("split", located(split), "x"_a, "extents"_a, "axis"_a = 0, "Cuts an axis into parts of these extents.");
  m.def("slice", slice_by, "x"_a, "slices"_a, "Takes a Slice of some axes, and the whole of the others.");

  nb::enum_<PadMode>(m, "PadMode", "What lies beyond the ends of `a b c`.")
      .value("constant", PadMode::constant, "v v | a b c | v v")
      .value("edge", PadMode::edge, "a a | a b c | c c")
      .value("reflect", PadMode::reflect, "c b | a b c | b a")
      .value("wrap", PadMode::wrap, "b c | a b c | a b");
  const auto pads = keywords<PadOptions>(Option{"mode", &PadOptions::mode}, Option{"value", &PadOptions::value});
  pads.def(m, "pad", pad, "x"_a, "before"_a, "after"_a,
           "Adds elements to each axis. A negative count takes some away.");
  pads.def(m, "padded_at", padded_at, "x"_a, "indices"_a, "An element of x, as if it were padded without end.");
}

void bind_folds(nb::module_& m) {
  for (const auto& [name, function, doc] : std::initializer_list<Named<decltype(&reduce_sum)>>{
           {"reduce_sum", reduce_sum, "The sum over these axes; by default over all."},
           {"reduce_prod", reduce_prod, "The product over these axes; by default over all."},
           {"reduce_mean", reduce_mean, "The mean over these axes; by default over all."},
           {"reduce_logsumexp", reduce_logsumexp, "log(sum(exp(x))) over these axes; by default over all."},
           {"reduce_max", op::reduce_max, "The greatest value over these axes; by default over all."},
           {"reduce_min", op::reduce_min, "The least value over these axes; by default over all."}}) {
    keywords<ReductionOptions>(Option{"keep_dims", &ReductionOptions::keep_dims})
        .def(m, name, function, "x"_a, "axes"_a = nb::tuple(), doc);
  }
  const auto runs = keywords<CumsumOptions>(Option{"reverse", &CumsumOptions::reverse},
                                            Option{"exclusive", &CumsumOptions::exclusive});
  runs.def(m, "cumsum", cumsum, "x"_a, "axis"_a, "The running sums along an axis.");
  runs.def(m, "cumprod", cumprod, "x"_a, "axis"_a, "The running products along an axis.");

  nb::enum_<Ties>(m, "Ties", "Which of several equal values is picked.")
      .value("first", Ties::first)
      .value("last", Ties::last);
  const auto picks =
      keywords<ArgOptions>(Option{"keep_dims", &ArgOptions::keep_dims}, Option{"ties", &ArgOptions::ties},
                           Option{"index_type", &ArgOptions::index_type});
  picks.def(m, "argmax", argmax, "x"_a, "axis"_a, "The position of the greatest value, or of a NaN.");
  picks.def(m, "argmin", argmin, "x"_a, "axis"_a, "The position of the least value, or of a NaN.");

  nb::enum_<Order>(m, "Order", "Whether the greatest or the least value comes first.")
      .value("descending", Order::descending)
      .value("ascending", Order::ascending);
  keywords<TopkOptions>(Option{"order", &TopkOptions::order}, Option{"index_type", &TopkOptions::index_type})
      .def(m, "topk", topk, "x"_a, "k"_a, "axis"_a = -1, "The first k values in sorted order, and their positions.");
}

void bind_gathers(nb::module_& m) {
  nb::enum_<OutOfRange>(m, "OutOfRange", "What an index does along an axis of extent n.")
      .value("error", OutOfRange::error, "-n to -1 count from the end. Any other outside the axis is an Error.")
      .value("clip", OutOfRange::clip, "It is clamped to 0 .. n - 1.")
      .value("wrap", OutOfRange::wrap, "It is taken modulo n.");
  const auto gathers = keywords<GatherOptions>(Option{"out_of_range", &GatherOptions::out_of_range});
  gathers.def(m, "gather", gather, "data"_a, "indices"_a, "axis"_a = 0, "out[a, i..., b] = data[a, indices[i...], b]");
  gathers.def(m, "gather_elements", gather_elements, "data"_a, "indices"_a, "axis"_a = 0,
              "out[a, i, b] = data[a, indices[a, i, b], b]");
  keywords<GatherNdOptions>(Option{"out_of_range", &GatherNdOptions::out_of_range},
                            Option{"batch_dims", &GatherNdOptions::batch_dims})
      .def(m, "gather_nd", gather_nd, "data"_a, "indices"_a,
           "out[i..., b] = data[indices[i..., 0], indices[i..., 1], ..., b]");

  nb::enum_<Combine>(m, "Combine", "How an update meets the element that is there. With `assign` the last wins.")
      .value("assign", Combine::assign)
      .value("add", Combine::add)
      .value("multiply", Combine::multiply)
      .value("min", Combine::min)
      .value("max", Combine::max);
  const auto updates = keywords<UpdateOptions>(Option{"combine", &UpdateOptions::combine},
                                               Option{"out_of_range", &UpdateOptions::out_of_range});
  updates.def(m, "scatter_elements", scatter_elements, "data"_a, "indices"_a, "updates"_a, "axis"_a = 0,
              "`data` with `updates` written where `gather_elements` would read them.");
  updates.def(m, "scatter_nd", scatter_nd, "data"_a, "indices"_a, "updates"_a,
              "`data` with `updates` written where `gather_nd` would read them.");
}

// What convolutions and pools have in common, and then their own.
template <class Options, class... Fields>
auto window_keywords(Option<Fields>... own) {
  return keywords<Options>(Option{"strides", &Options::strides}, Option{"dilations", &Options::dilations},
                           Option{"pad_before", &Options::pad_before}, Option{"pad_after", &Options::pad_after},
                           Option{"padding", &Options::padding}, own...);
}

void bind_attention(nb::module_& m) {
  using A = AttentionOptions;
  const auto scoring = keywords<A>(Option{"scale", &A::scale}, Option{"softcap", &A::softcap}, Option{"bias", &A::bias},
                                   Option{"mask", &A::mask}, Option{"offset", &A::offset}, Option{"before", &A::before},
                                   Option{"after", &A::after}, Option{"sinks", &A::sinks});
  scoring.def(m, "attention", attention, "queries"_a, "keys"_a, "values"_a,
              "The values, weighted by the softmax of the scores. All are (batch, heads, positions, depth).");
  scoring.def(m, "attention_scores", attention_scores, "queries"_a, "keys"_a,
              "The scores of `attention`, which are minus infinity for a key that is not seen.");
  keywords<RotaryOptions>(Option{"interleaved", &RotaryOptions::interleaved})
      .def(m, "rotary_embedding", rotary_embedding, "x"_a, "cosines"_a, "sines"_a,
           "Turns pairs of elements along the last axis, each by its angle.");
}

void bind_layers(nb::module_& m) {
  m.def("matmul", located(matmul), "a"_a, "b"_a, "The matrix product, as NumPy's.");
  m.def("einsum", located(einsum), "equation"_a, "operands"_a, "A sum of products in Einstein's notation, as NumPy's.");
  m.def("widening_matmul", located(widening_matmul), "a"_a, "b"_a, "`matmul` of 8- or 16-bit integers, in i32.");
  nb::enum_<Padding>(m, "Padding", "How much padding a window gets.")
      .value("given", Padding::given, "`pad_before` and `pad_after`.")
      .value("same_upper", Padding::same_upper, "Enough for ceil(extent / stride) results. An odd one goes after.")
      .value("same_lower", Padding::same_lower, "Likewise, but it goes before.");
  const auto convolutions = window_keywords<ConvOptions>(Option{"groups", &ConvOptions::groups});
  convolutions.def(m, "widening_conv", widening_conv, "x"_a, "weights"_a, "`conv` of 8- or 16-bit integers, in i32.");
  convolutions.def(m, "conv", conv, "x"_a, "weights"_a,
                   "A convolution of (batch, channels, space...) by (output channels, channels / groups, window...).");
  using Transposed = ConvTransposeOptions;
  keywords<Transposed>(Option{"strides", &Transposed::strides}, Option{"dilations", &Transposed::dilations},
                       Option{"pad_before", &Transposed::pad_before}, Option{"pad_after", &Transposed::pad_after},
                       Option{"output_padding", &Transposed::output_padding}, Option{"groups", &Transposed::groups})
      .def(
          m, "conv_transpose", conv_transpose, "x"_a, "weights"_a,
          "The gradient of `conv` with respect to its image. The weights are (channels, outputs / groups, window...).");
  const auto pools = window_keywords<PoolOptions>(Option{"partial_windows", &PoolOptions::partial_windows},
                                                  Option{"count_padding", &PoolOptions::count_padding});
  pools.def(m, "max_pool", max_pool, "x"_a, "window"_a, "The greatest value of each window.");
  pools.def(m, "argmax_pool", argmax_pool, "x"_a, "window"_a,
            "Where each window's greatest value lies, counted through the spatial axes in row-major order.");
  pools.def(m, "average_pool", average_pool, "x"_a, "window"_a, "The mean value of each window.");

  m.def("softmax", located(softmax), "x"_a, "axis"_a = -1, "exp(x) over its sum along an axis.");
  m.def("log_softmax", located(log_softmax), "x"_a, "axis"_a = -1, "The logarithm of `softmax`.");
  const auto rows = keywords<LayerNormOptions>(Option{"axis", &LayerNormOptions::axis},
                                               Option{"epsilon", &LayerNormOptions::epsilon});
  rows.def(m, "layer_norm", layer_norm, "x"_a, "scale"_a, "bias"_a,
           "(x - mean) / sqrt(variance + epsilon) * scale + bias, over `axis` and all after it.");
  rows.def(m, "rms_norm", rms_norm, "x"_a, "scale"_a,
           "x / sqrt(mean(x * x) + epsilon) * scale, over `axis` and all after it.");
  keywords<GroupNormOptions>(Option{"epsilon", &GroupNormOptions::epsilon})
      .def(m, "group_norm", group_norm, "x"_a, "groups"_a, "scale"_a, "bias"_a,
           "The formula of `layer_norm` on each of `groups` runs of channels of each image.");
  keywords<BatchNormOptions>(Option{"axis", &BatchNormOptions::axis}, Option{"epsilon", &BatchNormOptions::epsilon})
      .def(m, "batch_norm", batch_norm, "x"_a, "scale"_a, "bias"_a, "mean"_a, "variance"_a,
           "Normalizes with given statistics, which have one entry per channel.");
  const auto scales = keywords<QuantizeOptions>(Option{"axis", &QuantizeOptions::axis});
  scales.def(m, "quantize", quantize, "x"_a, "scale"_a, "zero_point"_a, "dtype"_a,
             "round(x / scale) + zero_point, saturated to the type.");
  scales.def(m, "dequantize", dequantize, "x"_a, "scale"_a, "zero_point"_a, "(x - zero_point) * scale.");
}

}  // namespace

void bind_operators(nb::module_& m) {
  nb::module_ library = m.def_submodule("_op");
  bind_elementwise(library);
  bind_arrangements(library);
  bind_folds(library);
  bind_gathers(library);
  bind_image_operators(library);
  bind_layers(library);
  bind_attention(library);
}

}  // namespace taut::python
