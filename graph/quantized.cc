// Quantized products, in integers. With scales s and t, and zero points p and q:
//
//   sum of s (a - p) * t (b - q)    =    s t * sum of (a - p) (b - q)    =    s t * (sum of a b' - p * sum of b')
//
// The last form needs b' = b - q to fit a signed byte. All three are the same but for the rounding of floats.
//
// Without VNNI, b' must even lie within 64 of 0. Few rows of most weights have any beyond that, and those are taken
// twice:
//
//   a(3) * 100    becomes    a(3) * 64 + a(3) * 36
#include <taut/ops_integer.h>

#include <numeric>

#include "graph/convolutions.h"
#include "graph/rules.h"
#include "graph/weight_magnitudes.h"
#include "lower/buffer.h"
#include "te/ops/call.h"

namespace taut::detail {
namespace {

using namespace pattern;

// No sum of this many products of centred bytes overflows an i32.
constexpr int64_t deepest_exact_sum = INT32_MAX / (255 * 255);
// One instruction takes this many bytes for each sum.
constexpr int64_t group = 4;
// With more repeated rows than one in this many, 16-bit products are as fast.
constexpr int64_t rows_for_each_repeated = 6;

bool holds_bytes(const Tensor& x) { return x.dtype() == DType::u8 || x.dtype() == DType::i8; }
bool is_scalar(const Tensor& x) { return x.rank() == 0; }
bool has_one_value(const Tensor& x) {
  return holds_bytes(x) && graph::value_range(x).min.same_as(graph::value_range(x).max);
}
bool is_convolution(const Tensor& product) { return operation_of(product).name.ends_with("conv"); }

Tensor centred(const Tensor& codes, const Tensor& zero_point) {
  const auto difference = [](const Tuple& e) { return cast(DType::i16, e[0]) - cast(DType::i16, e[1]); };
  return op::elementwise("centre", {codes, op::broadcast_to(zero_point, codes.shape())}, difference);
}

// The same product of other factors. With `is_padded`, a has the padding of a convolution already.
Tensor integer_product(const Tensor& product, const Tensor& a, const Tensor& b, bool is_padded = false) {
  if (!is_convolution(product)) return op::widening_matmul(a, b);
  op::ConvOptions options = Convolution(product).options();
  if (is_padded) options.pad_before = options.pad_after = {};
  return op::widening_conv(a, b, options);
}

// Whether `weights` suit an integer kernel. A depthwise convolution has too few terms to group.
bool is_deep(const Tensor& product, const Tensor& weights) {
  if (!is_made_of_constants(weights) || weights.rank() < 2) return false;
  if (!is_convolution(product)) {
    return weights.rank() == 2 && product_of(weights.shape()).as_int() &&
           weights.shape()[0].as_int() <= deepest_exact_sum;
  }
  const Convolution conv(product);
  return conv.has_fixed_padding() && conv.depth >= group - 1 && (conv.depth % group == 0 || conv.groups == 1) &&
         conv.depth * *product_of(conv.window).as_int() <= deepest_exact_sum;
}

// One number for each filter or column of the product, in a shape that broadcasts to it. Null if `parameter`, which
// broadcasts to the weights, varies along their depth.
Tensor for_each_result(const Tensor& product, const Tensor& parameter, int filter_axis) {
  const Expr count = product_of(parameter.shape());
  if (count.as_int() == 1) return op::reshape(parameter, {});
  if (filter_axis < 0 || !parameter.shape()[filter_axis].same_as(count)) return {};
  Tuple shape(is_convolution(product) ? product.rank() - 1 : 1, 1);
  return op::reshape(parameter, op::replaced(shape, 0, count));
}

Tensor padded_with(const Convolution& conv, const Tensor& x, const Tensor& fill) {
  Tuple shape = x.shape();
  for (size_t d = 0; d < conv.window.size(); ++d) shape[2 + d] = conv.pad_before[d] + shape[2 + d] + conv.pad_after[d];
  if (same(shape, x.shape())) return x;
  const auto element = [&](Tuple i) {
    for (size_t d = 0; d < conv.window.size(); ++d) i[2 + d] = i[2 + d] - conv.pad_before[d];
    return select(lies_within(i, x.shape()), x(i), fill());
  };
  return compute(shape, element, "padded");
}

// The factors of an integer product, of which the first is bytes less a zero point.
struct Factors {
  Pattern codes = wildcard().satisfies(holds_bytes), weights = wildcard().has_dtype(DType::i16);
  Pattern scalar = wildcard().satisfies(is_scalar), fixed = wildcard().satisfies(has_one_value);
  Pattern left = is_op("centre", {codes, is_op("broadcast_to", {scalar}) | fixed});
  Pattern product = is_op("widening_conv", {left, weights}) | is_op("widening_matmul", {left, weights});

  Tensor zero_point(const Match& match) const {
    if (match[scalar].defined()) return match[scalar];
    return op::full({}, graph::value_range(match[fixed]).min, match[fixed].dtype());
  }
};

int depth_axis_of_codes(const Tensor& product, const Tensor& codes) {
  return is_convolution(product) ? 1 : codes.rank() - 1;
}
int depth_axis_of_weights(const Tensor& product) { return is_convolution(product) ? 1 : 0; }

Tensor lengthened(const Tensor& x, int axis, int64_t more) {
  const Tuple none(x.rank(), 0);
  return op::pad(x, none, op::replaced(none, axis, more));
}

// Brings all the weights within the safe range, by taking some of their rows twice. False if that does not pay.
bool split_large_weights(const Tensor& product, Tensor& codes, Tensor& weights) {
  const int axis = depth_axis_of_weights(product);
  const std::vector<Magnitudes> rows = magnitudes_along(weights, axis);
  std::vector<int32_t> repeated;
  for (int32_t k = 0; k < std::ssize(rows); ++k) {
    if (rows[k].largest > 2 * largest_small_weight) return false;
    if (rows[k].largest > largest_small_weight) repeated.push_back(k);
  }
  const int64_t needed = std::ssize(repeated), filler = -needed & (group - 1);
  if ((needed + filler) * rows_for_each_repeated > std::ssize(rows)) return false;
  if (needed > 0 && is_convolution(product) && Convolution(product).groups > 1) return false;

  const auto clipped = [](const Tensor& x) { return op::clip(x, -largest_small_weight, largest_small_weight); };
  const Tensor safe = clipped(weights);
  if (needed > 0) {
    repeated.resize(needed + filler);
    const Array numbers({std::ssize(repeated)}, DType::i32);
    std::ranges::copy(repeated, numbers.values<int32_t>().begin());
    const Tensor all = constant(numbers, "repeated");
    const auto rest = [&](const Tuple& i) {
      const Tuple at = op::replaced(i, axis, all(i[axis]));
      return select(i[axis] < needed, weights(at) - safe(at), 0);
    };
    const Tensor rests = compute(op::replaced(weights.shape(), axis, needed + filler), rest, "rests");
    const int along = depth_axis_of_codes(product, codes);
    codes = op::concat({codes, op::gather(codes, all, along)}, along);
    weights = op::concat({weights, rests}, axis);
  }
  weights = clipped(weights);  // So that their range shows it.
  return true;
}

}  // namespace

graph::Rule integer_products() {
  const Pattern a = wildcard().satisfies(holds_bytes), a_scale = wildcard().satisfies(is_scalar), a_zero = wildcard();
  const Pattern b = wildcard().satisfies(holds_bytes), b_scale = wildcard(), b_zero = wildcard();
  const Pattern left = is_op("dequantize_linear", {a, a_scale, a_zero});
  const Pattern right = is_op("dequantize_linear", {b, b_scale, b_zero});
  const Pattern turned = is_op("transpose", {right}).has_attr("axes", std::vector<int64_t>{1, 0});
  const Pattern product =
      (is_op("conv", {left, right}) | is_op("matmul", {left, right | turned})).has_dtype(DType::f32);
  return rule_in_place(product, [=](const Match& match) {
    const Tensor root = match.root();
    if (!is_deep(root, operation_of(root).inputs[1])) return Tensor();
    const bool is_turned = match[turned].defined();
    const int filter_axis = is_convolution(root) || is_turned ? 0 : 1;
    const Tensor scales =
        for_each_result(root, match[b_scale], filter_axis - (match[b].rank() - match[b_scale].rank()));
    if (!scales.defined()) return Tensor();
    const Tensor weights = centred(match[b], match[b_zero]);
    const Tensor sums =
        integer_product(root, centred(match[a], match[a_zero]), is_turned ? op::transpose(weights) : weights);
    return op::multiply(op::cast(sums, DType::f32), op::multiply(match[a_scale], scales));
  });
}

graph::Rule whole_groups() {
  const Factors of;
  return rule_in_place(of.product, [=](const Match& match) {
    const Tensor root = match.root(), codes = match[of.codes], weights = match[of.weights];
    if (!is_deep(root, weights)) return Tensor();
    const int64_t missing = -weights.shape()[depth_axis_of_weights(root)]->payload & (group - 1);
    if (missing == 0) return Tensor();
    return integer_product(root,
                           centred(lengthened(codes, depth_axis_of_codes(root, codes), missing), of.zero_point(match)),
                           lengthened(weights, depth_axis_of_weights(root), missing));
  });
}

graph::Rule byte_products(const Target& target) {
  const Factors of;
  return rule_in_place(of.product, [=](const Match& match) {
    const Tensor root = match.root();
    Tensor codes = match[of.codes], weights = match[of.weights];
    if (!is_deep(root, weights)) return Tensor();
    if (has_only_saturating_dot(target) && largest_magnitude(weights) > largest_small_weight &&
        !split_large_weights(root, codes, weights)) {
      return Tensor();
    }
    const graph::ValueRange range = graph::value_range(weights);
    if (range.min.as_int() < INT8_MIN || range.max.as_int().value_or(INT64_MAX) > INT8_MAX) return Tensor();

    const auto as_unsigned = [](const Tensor& x) {
      return x.dtype() == DType::u8
                 ? x
                 : op::elementwise("unsigned", {x}, [](const Tuple& e) { return bitcast(DType::u8, e[0]) ^ 128; });
    };
    const Tensor zero = as_unsigned(of.zero_point(match));
    codes = as_unsigned(codes);
    weights = op::cast(weights, DType::i8);
    std::vector<int64_t> depth{0};
    if (is_convolution(root)) {
      codes = padded_with(Convolution(root), codes, zero);
      depth.resize(weights.rank() - 1);
      std::iota(depth.begin(), depth.end(), 1);
    }
    const Tensor totals = for_each_result(root, op::reduce_sum(op::cast(weights, DType::i32), depth), 0);
    return op::subtract(integer_product(root, codes, weights, /*is_padded=*/true),
                        op::multiply(op::cast(zero, DType::i32), totals));
  });
}

}  // namespace taut::detail
