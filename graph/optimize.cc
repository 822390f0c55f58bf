// The rewrites that make a model fast, and may change its rounding.
#include <taut/ops_math.h>

#include <array>
#include <numbers>
#include <span>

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

// A minimax fit of erf(x) / x up to 3.95, by a quotient of polynomials in x^2. It is within 4e-7 of erf as a share of
// it, in under half the instructions. At the limit it has passed 1, so the tails are exact.
Expr quick_erf(const Expr& value) {
  constexpr double limit = 4.1;
  const Expr x = clamp(value, -limit, limit), square = x * x;
  const auto polynomial = [&](const std::array<double, 6>& highest_first) {
    Expr total = cast(x.dtype(), highest_first[0]);
    for (const double coefficient : std::span(highest_first).subspan(1)) total = (total * square) + coefficient;
    return total;
  };
  const Expr above = polynomial({2.02590968e-06, 0.000284688023, 0.00380816637, 0.0528754629, 0.191550404, 1.12837911});
  const Expr below = polynomial({3.78318327e-05, 0.00117072731, 0.0150550995, 0.114559665, 0.503089786, 1});
  return clamp(x * above / below, -1, 1);
}

Rule error_functions() {
  const Pattern x = wildcard().has_dtype(DType::f32), gelu = is_op("gelu", {x});
  return rule_in_place(gelu | is_op("erf", {x}), [=](const Match& match) {
    return op::elementwise("quick_erf", {match[x]}, [&](const Tuple& e) {
      return match[gelu].defined() ? 0.5 * e[0] * (1 + quick_erf(e[0] * (std::numbers::sqrt2 / 2))) : quick_erf(e[0]);
    });
  });
}

// A softmax divides once for each row, and then multiplies.
Rule softmax_by_reciprocals() {
  return rule_in_place(is_op("softmax").has_dtype(DType::f32), [](const Match& match) {
    const std::vector<Tensor> powers_and_totals = match.root()->formula.sources();
    return op::multiply(powers_and_totals.at(0), op::divide(1, powers_and_totals.at(1)));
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

bool holds_halves(const Tensor& x) { return is_half(x.dtype()); }

// The same product, with what `replace` gives for each cast of an element to f32.
Tensor with_other_factors(const Tensor& product, const ExprFunction& replace) {
  Formula formula = product->formula;
  formula.transform(bottom_up([&](const Expr& e) {
    return e->op == Op::cast && e->type == DType::f32 && e->operands[0]->op == Op::read ? replace(e) : e;
  }));
  return redefined(product, product.name(), formula, {});
}

// A product of 16-bit floats adds in f32. Its rows are widened once, and not again for each panel of columns.
Rule widened_rows() {
  const Pattern rows = wildcard().satisfies(holds_halves);
  return rule_in_place(is_op("matmul", {rows, wildcard()}), [=](const Match& match) {
    const Tensor wide = op::cast(match[rows], DType::f32);
    return with_other_factors(match.root(), [&](const Expr& factor) {
      const Expr& element = factor->operands[0];
      return tensor_of(element).same_as(match[rows]) ? read(wide, indices_of(element)) : factor;
    });
  });
}

// On a GPU it becomes one of `relaxed_mul` instead, which tensor cores may compute.
Rule relaxed_products() {
  return rule_in_place(is_op("matmul").satisfies(holds_halves), [](const Match& match) {
    return with_other_factors(
        match.root(), [](const Expr& factor) { return make({Op::cast, DType::f32, factor->operands, may_relax}); });
  });
}

// A convolution of them uses each weight so often that those are widened too.
Rule widened_convolutions() {
  return rule_in_place(is_op("conv").satisfies(holds_halves), [](const Match& match) {
    const Convolution conv(match.root());
    if (!conv.has_fixed_padding()) return Tensor();
    return op::cast(op::conv(op::cast(conv.image, DType::f32), op::cast(conv.weights, DType::f32), conv.options()),
                    match.root().dtype());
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

// The first that fits is taken. Dot products of bytes save more than Winograd does, unless they saturate.
std::vector<Rule> rules_for(const OptimizeOptions& options, const Target& target) {
  std::vector<Rule> rules{error_functions(), softmax_by_reciprocals(), logarithms_of_sums(),
                          widened_rows(),    widened_convolutions(),   opened_transposed_convolutions()};
  const Pattern any_convolution = is_op("conv") | is_op("widening_conv");
  const Instructions& has = target.instructions;
  if (has.dot_8bit || has.dot_16bit) rules.insert(rules.end(), {integer_products(), whole_groups()});
  if (has.dot_8bit) rules.push_back(byte_products(target));
  if (options.winograd) rules.push_back(convolutions(any_convolution, convolve_by_winograd, target));
  if (has_only_saturating_dot(target)) rules.push_back(byte_products(target));
  rules.push_back(convolutions(any_convolution, convolve_channels_last, target));
  return rules;
}

}  // namespace

std::vector<Tensor> optimize(const std::vector<Tensor>& outputs, const OptimizeOptions& options, Location where) {
  const DefaultFloatSettings default_floats;
  const std::vector<Tensor> folded = fold_normalizations(outputs, where);
  if (options.device != Device::cpu) {
    return rewrite(folded,
                   {error_functions(), softmax_by_reciprocals(), logarithms_of_sums(), relaxed_products(),
                    opened_transposed_convolutions()},
                   where);
  }
  return keep_channels_last(rewrite(folded, rules_for(options, find_target(options.cpu, where)), where));
}

}  // namespace taut::graph
