// A batch normalization with constant statistics is a factor and a shift for each channel, and both are known ahead:
//
//   batch_norm(x)                  becomes    x * factor + shift
//   batch_norm(conv(x, w) + b)     becomes    conv(x, w * factor) + (b * factor + shift)
#include <taut/operator.h>
#include <taut/ops.h>

#include <unordered_set>

#include "graph/convolutions.h"
#include "graph/rules.h"
#include "te/ops/call.h"

namespace taut::detail {
namespace {

using namespace pattern;

// A vector, in a shape that broadcasts along one axis of a tensor of this rank.
Tensor along_axis(const Tensor& vector, int64_t axis, int64_t rank) {
  return op::reshape(vector, op::replaced(Tuple(rank - axis, 1), 0, vector.shape()[0]));
}

// The weights of each product that serves more than its normalization, and so would be computed twice. The rewrite
// copies the products, but not these.
std::unordered_set<Tensor> weights_in_other_use(const std::vector<Tensor>& outputs, const std::vector<Match>& matches,
                                                const Pattern& product, const Pattern& biased) {
  std::unordered_map<Tensor, int> readers;
  for (const Tensor& output : outputs) ++readers[output];
  for (const Tensor& tensor : graph::tensors(outputs)) {
    for (const Tensor& input : operation_of(tensor).inputs) ++readers[input];
  }
  std::unordered_set<Tensor> weights;
  for (const Match& match : matches) {
    if (match[product].defined() && (readers[match[product]] > 1 || readers[match[biased]] > 1)) {
      weights.insert(operation_of(match[product]).inputs[1]);
    }
  }
  return weights;
}

}  // namespace

std::vector<Tensor> fold_normalizations(const std::vector<Tensor>& outputs, Location where) {
  const auto known = [] { return wildcard().has_dtype(DType::f32).satisfies(is_made_of_constants); };
  const Pattern weights = constant(), offset = known(), scale = known(), bias = known(), mean = known(),
                variance = known();
  const Pattern image = wildcard(), product = is_op("conv", {image, weights}),
                biased = product.optional("add", {offset});
  const Pattern x = (biased | wildcard()).has_dtype(DType::f32);
  const Pattern normalized = is_op("batch_norm", {x, scale, bias, mean, variance});
  const std::vector<Match> matches = graph::find_all(outputs, normalized);
  if (matches.empty()) return outputs;
  const std::unordered_set<Tensor> in_other_use = weights_in_other_use(outputs, matches, product, biased);

  const auto fold = [&](const Match& match) {
    const auto attributes = operation_of(match.root()).attributes;
    const int64_t axis = std::get<int64_t>(attributes.at("axis")), rank = match.root().rank();
    const Tensor factor =
        op::divide(match[scale], op::sqrt(op::add(match[variance], std::get<double>(attributes.at("epsilon")))));
    Tensor shift = along_axis(op::subtract(match[bias], op::multiply(match[mean], factor)), axis, rank);
    const bool may_fold = match[product].defined() && axis == 1 && same(match[product].shape(), match.root().shape()) &&
                          !in_other_use.contains(match[weights]) && Convolution(match[product]).has_fixed_padding();
    if (!may_fold) return op::add(op::multiply(match[x], along_axis(factor, axis, rank)), shift);

    if (match[offset].defined()) shift = op::add(op::multiply(match[offset], along_axis(factor, axis, rank)), shift);
    const Tensor scaled = op::multiply(match[weights], along_axis(factor, 0, rank));
    return op::add(op::conv(match[image], scaled, Convolution(match[product]).options()), shift);
  };
  return graph::rewrite(outputs, {rule_in_place(normalized, fold)}, where);
}

}  // namespace taut::detail
