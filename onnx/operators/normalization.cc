// The converters that normalize. They work in f32 at least, so `stash_type` gives only the type of their statistics.
#include <fmt/format.h>
#include <taut/ops_math.h>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

double epsilon_of(const Node& node, float otherwise = 1e-5F) { return node.attribute<double>("epsilon", otherwise); }

// Input k, or a number if it is left out.
op::Input input_or(const Node& node, int k, int otherwise) {
  return node.has_input(k) ? op::Input(node.input(k)) : otherwise;
}

// Input 0, which must be (batch, channels, spatial axes...).
Tensor input_with_channels(const Node& node) {
  if (node.input(0).rank() < 2) throw Error("its input has no axis of channels");
  return node.input(0);
}

// These have extent 1 on the axes that they are taken over, and the working type.
struct Moments {
  Tensor mean, variance;
};

Tensor mean_square(const Tensor& x, const Integers& axes) {
  return op::reduce_mean(op::multiply(x, x), axes, {.keep_dims = true});
}

Moments moments(const Tensor& x, const Integers& axes) {
  const Tensor wide = to_working_type(x);
  const Tensor centre = op::reduce_mean(wide, axes, {.keep_dims = true});
  return {centre, mean_square(op::subtract(wide, centre), axes)};
}

// A vector is a batch of one channel. With `spatial` = 0 each element of an image is a channel of its own.
Tensor as_batch_of_channels(const Node& node) {
  const Tensor x = node.input(0);
  if (x.rank() == 1) return op::expand_dims(x, {1});
  const Tuple& parameters = node.input(1).shape();
  const bool has_one_per_channel = x.rank() > 1 && parameters.size() == 1 && parameters[0].same_as(x.shape()[1]);
  return flag(node, "spatial", true) || has_one_per_channel ? x : op::batch_flatten(x);
}

Tensors batch_normalization(const Node& node) {
  const Tensor x = as_batch_of_channels(node);
  const auto parameter = [&](int k) {
    return flag(node, "spatial", true) ? node.input(k) : op::flatten(node.input(k));
  };
  const auto normalized = [&](const Tensor& centre, const Tensor& variance) {
    const Tensor y = op::batch_norm(x, parameter(1), parameter(2), centre, variance, {.epsilon = epsilon_of(node)});
    return x.same_as(node.input(0)) ? y : op::reshape(y, node.input(0).shape());
  };
  // Before opset 14 a node asks for training by having more outputs.
  const bool is_training =
      node.opset() < 14 ? node.output_count() > 1 && !flag(node, "is_test") : flag(node, "training_mode");
  if (!is_training) return {normalized(parameter(3), parameter(4))};
  // In training the statistics are those of this batch, and the given ones are moved toward them.
  Integers axes = axes_between(2, x.rank());
  axes.push_back(0);
  const auto [centre, variance] = moments(x, axes);
  const auto like_input = [&](int k, const Tensor& now) {
    return to_type(op::reshape(now, node.input(k).shape()), node.input(k).dtype());
  };
  const auto running = [&](int k, const Tensor& now) {
    const auto momentum = node.attribute<double>("momentum", 0.9F);
    const Tensor before = to_working_type(parameter(k));
    return like_input(k, op::add(op::multiply(before, momentum),
                                 op::multiply(to_type(op::flatten(now), before.dtype()), 1 - momentum)));
  };
  return {normalized(op::flatten(centre), op::flatten(variance)), running(3, centre), running(4, variance),
          like_input(3, centre), like_input(4, variance)};
}

// The outputs that follow the normalized one: the mean, and the inverse of the standard deviation. A root mean square
// is taken about 0.
Tensors saved_statistics(const Node& node, const Tensor& x, const op::LayerNormOptions& options, bool is_centred) {
  const Integers axes = axes_between(counted_from_0(options.axis, x.rank()), x.rank());
  Moments found = is_centred ? moments(x, axes) : Moments{{}, mean_square(to_working_type(x), axes)};
  if (!is_centred) found.mean = op::full(found.variance.shape(), 0, found.variance.dtype());
  const DType stash = detail::element_type(node.attribute<int64_t>("stash_type", 1));
  return {to_type(found.mean, stash),
          to_type(op::divide(1, op::sqrt(op::add(found.variance, options.epsilon))), stash)};
}

op::LayerNormOptions row_options(const Node& node) { return {node.attribute<int64_t>("axis", -1), epsilon_of(node)}; }

Tensors layer_normalization(const Node& node) {
  const Tensor y = op::layer_norm(node.input(0), node.input(1), input_or(node, 2, 0), row_options(node));
  if (node.output_count() == 1) return {y};
  const Tensors saved = saved_statistics(node, node.input(0), row_options(node), true);
  return {y, saved[0], saved[1]};
}

// The result has the type of the scale.
Tensors rms_normalization(const Node& node) {
  const Tensor x = node.input(0);
  const Tensor scale = node.input(1);
  const Tensor wide = x.dtype() == scale.dtype() ? x : to_working_type(x);
  const Tensor y = to_type(op::rms_norm(wide, scale, row_options(node)), scale.dtype());
  if (node.output_count() == 1) return {y};
  return {y, saved_statistics(node, x, row_options(node), false)[1]};
}

// Normalizes the sum of the input, a residual and a bias, which is the fourth output. Only the centred form has a beta.
Operator skip_normalization(bool is_centred) {
  const auto convert = [=](const Node& node) {
    const DType type = node.input(0).dtype();
    Tensor total = to_working_type(node.input(0));
    for (const int k : {1, is_centred ? 4 : 3}) {
      if (k == 1 || node.has_input(k)) total = op::add(total, to_working_type(node.input(k)));
    }
    const op::LayerNormOptions options{-1, epsilon_of(node, 1e-12F)};
    const Tensor y = is_centred ? op::layer_norm(total, node.input(2), input_or(node, 3, 0), options)
                                : op::rms_norm(total, node.input(2), options);
    if (node.output_count() == 1) return Tensors{to_type(y, type)};
    const Tensors saved = saved_statistics(node, total, options, is_centred);
    return Tensors{to_type(y, type), saved[0], saved[1], to_type(total, type)};
  };
  return {convert, {"epsilon"}};
}

// BERT's first layer. It sums the embeddings of each token's word, position and segment, and counts the unmasked
// tokens.
Tensors embed_and_normalize(const Node& node) {
  const Tensor words = node.input(0);
  if (words.rank() != 2) throw Error("its input 0 is not a matrix");
  const auto embedded = [&](int table, const Tensor& ids) {
    return to_working_type(op::gather(node.input(table), ids));
  };
  const Tensor positions = node.has_input(8) ? node.input(8) : op::arange(0, words.shape()[1]);
  Tensor total = op::add(embedded(2, words), embedded(3, positions));
  if (node.has_input(1)) total = op::add(total, embedded(4, node.input(1)));
  const Tensor y = op::layer_norm(total, node.input(5), node.input(6), {-1, epsilon_of(node, 1e-12F)});
  const Tensor lengths = node.has_input(7) ? op::reduce_sum(op::cast(op::equal(node.input(7), 1), DType::i32), {1})
                                           : op::full({words.shape()[0]}, 0, DType::i32);
  return {to_type(y, node.input(2).dtype()), lengths, to_type(total, node.input(2).dtype())};
}

Tensors instance_normalization(const Node& node) {
  const Tensor x = input_with_channels(node);
  return {op::group_norm(x, x.shape()[1], node.input(1), node.input(2), {epsilon_of(node)})};
}

// At opset 18 the scale and the bias have an entry for each group, and from 21 on for each channel.
Tensors group_normalization(const Node& node) {
  const Tensor x = input_with_channels(node);
  const auto groups = node.attribute<int64_t>("num_groups");
  const auto parameter = [&](int k) {
    const Tensor given = node.input(k);
    if (node.opset() >= 21 || given.rank() != 1 || given.shape()[0].as_int().value_or(groups) != groups) return given;
    return compute({x.shape()[1]}, [&](const Expr& c) { return given(c / (x.shape()[1] / groups)); }, "per_channel");
  };
  const Tensor scale = parameter(1);
  return {op::group_norm(x, groups, scale, parameter(2), {epsilon_of(node)})};
}

// The form in diffusion models, which by default has its channels last, and may end in x * sigmoid(x).
Tensors fused_group_normalization(const Node& node) {
  const Tensor given = to_working_type(input_with_channels(node));
  const bool is_last = flag(node, "channels_last", true);
  const Tensor x = is_last ? op::transpose(given, {0, 3, 1, 2}) : given;
  Tensor y = op::group_norm(x, node.attribute<int64_t>("groups"), node.input(1), node.input(2), {epsilon_of(node)});
  if (flag(node, "activation")) y = op::multiply(y, op::sigmoid(y));
  return {to_type(is_last ? op::transpose(y, {0, 2, 3, 1}) : y, node.input(0).dtype())};
}

Tensors mean_variance_normalization(const Node& node) {
  const Tensor x = to_working_type(node.input(0));
  const auto [centre, variance] = moments(x, node.attribute<Integers>("axes", {0, 2, 3}));
  const Tensor spread = op::add(op::sqrt(variance), epsilon_of(node, 1e-9F));
  return {to_type(op::divide(op::subtract(x, centre), spread), node.input(0).dtype())};
}

Tensors lp_normalization(const Node& node) {
  const auto p = node.attribute<int64_t>("p", 2);
  if (p != 1 && p != 2) throw Error(fmt::format("its p is {}, and must be 1 or 2", p));
  const Tensor x = to_working_type(node.input(0));
  const Tensor total =
      op::reduce_sum(p == 1 ? op::abs(x) : op::multiply(x, x), {axis_of(node, -1, x.rank())}, {.keep_dims = true});
  const Tensor norm = p == 1 ? total : op::sqrt(total);
  return {to_type(op::where(op::equal(norm, 0), 0, op::divide(x, norm)), node.input(0).dtype())};
}

// Divides by a power of the sum of squares over a window of channels.
Tensors local_response_normalization(const Node& node) {
  const Tensor x = to_working_type(input_with_channels(node));
  const auto size = node.attribute<int64_t>("size");
  if (size < 1 || size > INT32_MAX) throw Error(fmt::format("its size is {}", size));
  const auto window = [&](Tuple i) {
    const Axis c = reduce_axis(max(i[1] - ((size - 1) / 2), 0), min(i[1] + (size / 2) + 1, x.shape()[1]), "c");
    i[1] = c;
    return sum(x(i) * x(i), {c});
  };
  const auto damped = [&](const Tuple& v) {
    const double weight = node.attribute<double>("alpha", 1e-4F) / static_cast<double>(size);
    return v[0] / pow(node.attribute<double>("bias", 1) + (weight * v[1]), node.attribute<double>("beta", 0.75));
  };
  return {to_type(op::elementwise("lrn", {x, compute(x.shape(), window, "squares")}, damped), node.input(0).dtype())};
}

// (x - offset) * scale in f32, with one number of each for all the features, or one for each.
Tensors scale_features(const Node& node) {
  const auto parameter = [&](const std::string& name, double otherwise) {
    const auto numbers = node.attribute<std::vector<double>>(name, {otherwise});
    const Array array({std::ssize(numbers)}, DType::f32);
    std::ranges::copy(numbers, array.values<float>().begin());
    return constant(array, name);
  };
  const Tensor centred = op::subtract(to_type(node.input(0), DType::f32), parameter("offset", 0));
  return {op::multiply(centred, parameter("scale", 1))};
}

Tensors binarize(const Node& node) {
  const Tensor x = node.input(0);
  return {op::cast(op::greater(op::cast(x, DType::f64), node.attribute<double>("threshold", 0)), x.dtype())};
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", {batch_normalization, {"epsilon", "is_test", "momentum", "spatial", "training_mode"}}},
      {"GroupNormalization", {group_normalization, {"epsilon", "num_groups", "stash_type"}}},
      {"InstanceNormalization", {instance_normalization, {"epsilon"}}},
      {"LRN", {local_response_normalization, {"alpha", "beta", "bias", "size"}}},
      {"LayerNormalization", {layer_normalization, {"axis", "epsilon", "stash_type"}}},
      {"LpNormalization", {lp_normalization, {"axis", "p"}}},
      {"MeanVarianceNormalization", {mean_variance_normalization, {"axes", "epsilon"}}},
      {"RMSNormalization", {rms_normalization, {"axis", "epsilon", "stash_type"}}},
      // ONNX Runtime writes this one into the default domain.
      {"SimplifiedLayerNormalization", {rms_normalization, {"axis", "epsilon", "stash_type"}}},
      {"ai.onnx.ml.Binarizer", {binarize, {"threshold"}}},
      {"ai.onnx.ml.Scaler", {scale_features, {"offset", "scale"}}},
      {"com.microsoft.EmbedLayerNormalization", {embed_and_normalize, {"epsilon", "mask_index_type"}}},
      {"com.microsoft.GroupNorm", {fused_group_normalization, {"activation", "channels_last", "epsilon", "groups"}}},
      {"com.microsoft.SkipLayerNormalization", skip_normalization(true)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization(false)},
  };
}

}  // namespace taut::importer
