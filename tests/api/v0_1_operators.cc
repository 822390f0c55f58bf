// Operators, patterns and graph passes, as release 0.1 offers them.
#include "expect.h"

using namespace taut;
using enum DType;

namespace {

Tensor floats(const Shape& shape, const std::vector<float>& values) { return constant(array(shape, values)); }
Tensor integers(const Shape& shape, const std::vector<int64_t>& values) { return constant(array(shape, values)); }

// Checks many tensors with one kernel.
bool hold(std::vector<Tensor> tensors, const std::vector<double>& expected) {
  for (Tensor& tensor : tensors) tensor = op::flatten(op::cast(tensor, f64));
  return holds(op::concat(tensors), expected);
}

void elementwise() {
  using namespace op;
  const Tensor i = integers({1}, {-7});
  const Tensor x = floats({1}, {2.5});
  expect(hold({add(i, 1), subtract(1, i), multiply(i, i), divide(i, 2), mod(i, 2), minimum(i, 0), maximum(i, 0),
               negative(i), abs(i), truncated_divide(i, 2), truncated_mod(i, 2), identity(i, "copy"),
               checked_cast(i, i8), declare_range(i, -9, 9), clip(i, -3, 3)},
              {-6, 8, 49, -4, 1, -7, 0, 7, 7, -3, -1, -7, -7, -7, -3}));
  const Tensor yes = less(i, 0);
  expect(hold({equal(i, 0), not_equal(i, 0), less_equal(i, 0), greater(i, 0), greater_equal(i, 0),
               logical_and(yes, yes), logical_or(yes, yes), logical_not(yes), where(yes, x, 0)},
              {0, 1, 1, 0, 0, 1, 1, 0, 2.5}));
  expect(hold({pow(x, 2), log(exp(x)), sqrt(x), sin(x), cos(x), tanh(x), erf(x), sigmoid(x), gelu(x), floor(x), ceil(x),
               round(x), relu(negative(x)), leaky_relu(negative(x), 0.1),
               op::elementwise("twice", {x}, [](const Tuple& e) { return e[0] * 2; })},
              {6.25, 2.5, 1.5811, 0.5985, -0.8011, 0.9866, 0.9996, 0.9241, 2.4845, 2, 3, 2, 0, -0.25, 5}));
}

void shapes() {
  using namespace op;
  const Tensor m = reshape(arange(0, 8, 2, i32), {2, -1});
  expect(hold({size(m), shape_of(m), full({1}, 9, u8), transpose(m, {1, 0}), batch_flatten(m, 1)},
              {4, 2, 2, 9, 0, 4, 2, 6, 0, 2, 4, 6}));
  const Tensor row = squeeze(expand_dims(split(m, {1, 1}, 0)[1], {0}));
  expect(hold({broadcast_to(row, broadcast_shapes({2, 1}, {2})), tile(row, {2}),
               slice(row, {{.axis = 0, .begin = -1, .end = {}, .step = -1}})},
              {4, 6, 4, 6, 4, 6, 4, 6, 6, 4}));
  std::vector<Tensor> padded;
  for (const PadMode mode : {PadMode::constant, PadMode::edge, PadMode::reflect, PadMode::wrap}) {
    padded.push_back(pad(row, {1}, {0}, {.mode = mode}));
  }
  padded.push_back(pad(row, {0}, {1}, {.value = 1}));
  expect(hold(padded, {0, 4, 6, 4, 4, 6, 6, 4, 6, 6, 4, 6, 4, 6, 1}));
}

void reductions_and_indices() {
  using namespace op;
  const Tensor v = floats({4}, {3, 1, 4, 1});
  const auto [least, places] = topk(v, 1, 0, {.order = Order::ascending, .index_type = i32});
  expect(hold(
      {reduce_sum(v, {0}, {.keep_dims = true}), reduce_prod(v), reduce_mean(v), reduce_max(v), reduce_min(v),
       argmax(v, 0, {.ties = Ties::first}), argmin(v, 0, {.keep_dims = true, .ties = Ties::last, .index_type = i32}),
       least, places, topk(v, 1, 0, {.order = Order::descending}).first},
      {9, 12, 2.25, 4, 1, 2, 3, 1, 1, 4}));
  const Tensor at = integers({1}, {6});
  const Tensor two = floats({1}, {2});
  expect(hold({gather(v, at, 0, {.out_of_range = OutOfRange::clip}), gather_elements(v, at, 0, {OutOfRange::wrap}),
               gather_nd(v, integers({1}, {-4}), {.out_of_range = OutOfRange::error, .batch_dims = 0}),
               scatter_nd(v, integers({1, 1}, {0}), two)},
              {1, 4, 3, 2, 1, 4, 1}));
  std::vector<Tensor> updated;
  for (const Combine combine : {Combine::assign, Combine::add, Combine::multiply, Combine::min, Combine::max}) {
    updated.push_back(
        scatter_elements(floats({1}, {4}), at, two, 0, {.combine = combine, .out_of_range = OutOfRange::wrap}));
  }
  expect(hold(updated, {2, 6, 8, 2, 4}));
}

void layers() {
  using namespace op;
  const Tensor v = floats({2}, {1, 3});
  const Tensor image = reshape(v, {1, 1, 2});
  const Tensor one = floats({1}, {1});
  const ConvOptions wide{
      .strides = {1}, .dilations = {1}, .pad_before = {1}, .pad_after = {0}, .padding = Padding::given, .groups = 1};
  const PoolOptions counted{.strides = {2},
                            .dilations = {1},
                            .pad_before = {1},
                            .pad_after = {0},
                            .padding = Padding::given,
                            .partial_windows = false,
                            .count_padding = true};
  expect(hold({matmul(v, v), conv(image, image, wide), conv(image, image, {.padding = Padding::same_upper}),
               max_pool(image, {2}, {.padding = Padding::same_lower}), average_pool(image, {2}, counted)},
              {10, 3, 10, 10, 3, 1, 3, 0.5}));
  expect(hold({softmax(v), log_softmax(v, 0), layer_norm(v, 2, 1, {.axis = -1, .epsilon = 0}),
               batch_norm(image, one, one, one, one, {.axis = 1, .epsilon = 3}),
               dequantize(quantize(v, 2, 1, i8, {.axis = 0}), 2, 1)},
              {0.1192, 0.8808, -2.1269, -0.1269, -1, 3, 1, 2, 0, 4}));
}

void graphs() {
  using namespace pattern;
  const Tensor x = floats({2}, {1, 3});
  const Attributes attributes{{"by", Attribute(2.0)}};
  const Tensor scaled = define_operator("scale", {x}, attributes, [&] { return op::multiply(x, 2); });
  const Operation operation = operation_of(scaled);
  expect(operation.name == "scale" && operation.inputs[0].same_as(x) && operation.attributes == attributes);
  expect(operation.result == 0 && stages_of(scaled).back().same_as(scaled) && values_of(x).size() == 2);
  const auto both = [&] { return std::vector{op::relu(x), op::negative(x)}; };
  expect(operation_of(define_operator("pair", {x}, {}, both)[1]).result == 1);

  const Tensor out = op::relu(scaled);
  const Pattern source = wildcard().has_dtype(f32).has_shape({any_size}).has_type({2}, f32);
  const Pattern scale = is_op("scale", {source}).has_attr("by", 2.0).satisfies([](const Tensor&) { return true; });
  const std::optional<Match> found = match(scale.optional("relu") | pattern::constant(), out);
  expect(found && found->root().same_as(out) && (*found)[source].same_as(x) && found->inputs().size() == 1);
  expect(graph::tensors({out}).size() == 3 && !graph::to_string({out}).empty());
  expect(graph::find_all({out}, is_op("relu")).size() == 1);
  const graph::Rule rule{.pattern = scale, .replace = [&](const Match& m) { return op::add(m[source], 1); }};
  expect(holds(graph::rewrite({out}, {rule})[0], {2, 4}));
  const ExternFunction nines = [](const std::vector<Array>&, const std::vector<Array>& results) {
    std::ranges::fill(results[0].values<float>(), 9);
  };
  const graph::PartitionOptions options{.check = [](const Match&) { return true; },
                                        .offload = [&](const Match&) { return ExternFunction(nines); }};
  expect(holds(graph::partition({out}, scale, "device", options)[0], {9, 9}));

  const Tensor best = op::argmax(x, 0);
  const graph::ValueRange range = graph::value_range(best);
  expect(range.min.as_int() >= 0 && range.max.as_int() == 1);
  expect(holds(graph::narrow_indices(graph::simplify_indices({op::gather(x, best)}))[0], {3}));
}

}  // namespace

int main() {
  elementwise();
  shapes();
  reductions_and_indices();
  layers();
  graphs();
}
