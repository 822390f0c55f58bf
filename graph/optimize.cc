// The rewrites that make a model fast, and may change its rounding.
#include <taut/ops_math.h>

#include "graph/channels_last.h"
#include "graph/convolutions.h"
#include "graph/rebuild.h"
#include "graph/rules.h"
#include "runtime/float_settings.h"
#include "te/ops/call.h"

namespace taut::graph {

using namespace detail;
using namespace pattern;

namespace {

// pow(x, 3) -> x * x * x, which takes no logarithm.
Rule small_powers() {
  const Pattern base = wildcard(), exponent = wildcard();
  return rule_in_place(is_op("pow", {base, exponent}), [=](const Match& match) {
    const Tensor x = match[base];
    const double power = number_in(match[exponent]).value_or(0);
    const bool is_like_result = x.dtype() == match.root().dtype() && same(x.shape(), match.root().shape());
    if (!is_like_result || !is_float(x.dtype()) || (power != 2 && power != 3 && power != 4)) return Tensor();
    return op::elementwise("power", {x}, [&](const Tuple& e) {
      const Expr wide = op::widened(e[0]), square = wide * wide;
      return cast(x.dtype(), power == 2 ? square : square * (power == 3 ? wide : square));
    });
  });
}

// log(sum(exp(x))) -> reduce_logsumexp(x), which neither overflows nor loses small terms.
Rule logarithms_of_sums() {
  const Pattern x = wildcard(), total = is_op("reduce_sum", {is_op("exp", {x})});
  return rule_in_place(is_op("log", {total}), [=](const Match& match) {
    const auto axes = std::get<std::vector<int64_t>>(operation_of(match[total]).attributes.at("axes"));
    return op::reduce_logsumexp(match[x], axes, {.keep_dims = match[total].rank() == match[x].rank()});
  });
}

// Its stages become operators of the graph, and one of them is a plain convolution.
Rule opened_transposed_convolutions() {
  return {is_op("conv_transpose"), [](const Match& match) {
            const Tensor root = match.root();
            return redefined(root, root.name(), root->formula, {});
          }};
}

Rule convolutions(const Pattern& convolution, Tensor (*convolve)(const Convolution&, const Target&),
                  const Target& target) {
  return rule_in_place(convolution, [=](const Match& match) { return convolve(Convolution(match.root()), target); });
}

// The first that fits is taken. Dot products of bytes save more than Winograd does, and those of 16 bits less.
std::vector<Rule> rules_for(const OptimizeOptions& options, const Target& target) {
  std::vector<Rule> rules{small_powers(), logarithms_of_sums(), opened_transposed_convolutions()};
  if (target.instructions.dot_8bit) rules.insert(rules.end(), {integer_products(), byte_products()});
  if (options.winograd) rules.push_back(convolutions(is_op("conv"), convolve_by_winograd, target));
  if (target.instructions.dot_16bit) rules.push_back(integer_products());
  rules.push_back(convolutions(is_op("conv") | is_op("widening_conv"), convolve_channels_last, target));
  return rules;
}

}  // namespace

std::vector<Tensor> optimize(const std::vector<Tensor>& outputs, const OptimizeOptions& options, Location where) {
  const DefaultFloatSettings default_floats;
  return keep_channels_last(rewrite(outputs, rules_for(options, find_target(options.cpu, where)), where));
}

}  // namespace taut::graph
