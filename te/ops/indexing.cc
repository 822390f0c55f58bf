#include "te/ops/indexing.h"

#include <array>
#include <unordered_set>

#include "runtime/array.h"
#include "te/ops/call.h"

namespace taut::op {
namespace {

constexpr std::array mode_names{"error", "clip", "wrap"};
constexpr std::array combine_names{"assign", "add", "multiply", "min", "max"};

// The enumerator that an attribute names. The first one if there is no such attribute.
template <class Enum>
Enum enumerator(const Operation& operation, const std::string& attribute, std::span<const char* const> names) {
  const auto value = operation.attributes.find(attribute);
  if (value == operation.attributes.end()) return {};
  return static_cast<Enum>(std::ranges::find(names, std::get<std::string>(value->second)) - names.begin());
}

OutOfRange mode_of(const Operation& operation) { return enumerator<OutOfRange>(operation, "out_of_range", mode_names); }

// The first axis of the data that the indices pick from.
int64_t first_indexed_axis(const Operation& operation) {
  if (operation.name == "scatter_nd") return 0;
  return std::get<int64_t>(operation.attributes.at(operation.name == "gather_nd" ? "batch_dims" : "axis"));
}

bool keeps_values(const Operation& operation) {
  const auto type = operation.attributes.find("dtype");
  if (operation.name != "cast" || type == operation.attributes.end()) return rearranges(operation);
  return widens(operation.inputs.at(0).dtype(), std::get<DType>(type->second));
}

bool passes_values_on(const Operation& operation) {
  static const std::unordered_set<std::string_view> names{
      "cast",   "checked_cast", "declare_range",   "clip",       "slice", "split", "concat", "pad",
      "gather", "gather_nd",    "gather_elements", "dequantize", "round"};
  return rearranges(operation) || (names.contains(operation.name) && !operation.inputs.empty());
}

// Follows first inputs back while `follows` holds, but not so far that a chain of gathers takes quadratic time.
Tensor origin_of(Tensor tensor, bool (*follows)(const Operation&)) {
  for (int steps = 0; steps < 64; ++steps) {
    const Operation operation = operation_of(tensor);
    if (!follows(operation)) break;
    tensor = operation.inputs[0];
  }
  return tensor;
}

// The index tensor of one call, and the extents that its last axis runs through: one, except for the nd forms.
class Indices {
 public:
  Indices(const Call& call, const Tensor& indices, Tuple extents, OutOfRange mode)
      : call_(call), indices_(indices), extents_(std::move(extents)), mode_(mode) {
    if (!is_integer(indices.dtype())) {
      call.refuse(fmt::format("the indices are of type {}, but must be integers", indices.dtype()),
                  "keep them integers from their source on: a float cannot hold every index");
    }
    if (operation_of(origin_of(indices, passes_values_on)).name == "quantize") {
      call.refuse("the indices come from quantize, which scales and saturates them",
                  "quantize the data alone, and pass the indices as they are");
    }
    if (mode == OutOfRange::error) check_constants(extents_.size() == 1 ? origin_of(indices, keeps_values) : indices);
  }

  // The position along extent k that the index at `at` stands for. It may be outside until `checked` is passed.
  Expr position(const Tuple& at, size_t k = 0) const {
    const Expr index = indices_(at);
    const Expr& extent = extents_[k];
    if (index.dtype() == DType::u64 && mode_ == OutOfRange::wrap) {
      return taut::cast(DType::i64, index % taut::cast(DType::u64, extent));
    }
    const Expr wide = taut::cast(DType::i64, index.dtype() == DType::u64 ? min(index, INT64_MAX) : index);
    switch (mode_) {
      case OutOfRange::clip: return clamp(wide, 0, extent - 1);
      case OutOfRange::wrap: return wide % extent;
      default: return is_unsigned(index.dtype()) ? wide : select(wide < 0, wide + extent, wide);
    }
  }

  Expr checked(const Expr& value, const Tuple& at, size_t k = 0) const {
    const Expr& extent = extents_[k];
    const Expr is_inside = mode_ == OutOfRange::error ? position(at, k) >= 0 && position(at, k) < extent : extent > 0;
    return call_.require(is_inside, value, element_message(indices_) + " is {}, out of range for an axis of extent {}",
                         joined({at, {indices_(at), extent}}));
  }

  const char* mode_name() const { return mode_names.at(static_cast<size_t>(mode_)); }

 private:
  void check_constants(const Tensor& source) const {
    if (const Array array = values_of(source); array.defined()) {
      detail::with_integer_type(array.dtype(), [&]<class T>(T /*zero*/) {
        for (int64_t n = 0; const T value : array.values<T>()) check_constant(source, n++, value);
      });
    }
    // These are constant or monotonic, so their ends tell.
    const Operation operation = operation_of(source);
    const int64_t count = product_of(source.shape()).as_int().value_or(0);
    const auto setting = [&](const char* name) {
      const auto found = operation.attributes.find(name);
      return found == operation.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
    };
    const int64_t* first = setting(operation.name == "full" ? "value" : "begin");
    const int64_t* step = setting("step");
    if (count == 0 || !first || (operation.name != "full" && (operation.name != "arange" || !step))) return;
    for (const int64_t n : {int64_t{0}, count - 1}) {
      const Expr value = taut::cast(source.dtype(), *first + (call_.integer(n) * (step ? *step : 0)));
      if (value.as_int()) check_constant(source, n, *value.as_int());
    }
  }

  template <class T>
  void check_constant(const Tensor& source, int64_t n, T value) const {
    const std::optional<int64_t> extent = extents_[n % extents_.size()].as_int();
    if (extent && (std::cmp_less(value, -*extent) || std::cmp_greater_equal(value, *extent))) {
      refuse_constant(source, n, std::to_string(value), *extent);
    }
  }

  [[noreturn]] void refuse_constant(const Tensor& source, Expr flat, const std::string& value, int64_t extent) const {
    Tuple at(source.rank());
    flat = call_.integer(flat);
    for (int d = source.rank() - 1; d >= 0; --d) {
      at[d] = flat % source.shape()[d];
      flat = flat / source.shape()[d];
    }
    call_.refuse(fmt::format("{}{} is {}, out of range for an axis of extent {}", source.name(), detail::shape_text(at),
                             value, extent),
                 fmt::format("use indices from {} to {}, or OutOfRange::clip or wrap", -extent, extent - 1));
  }

  const Call& call_;
  Tensor indices_;
  Tuple extents_;
  OutOfRange mode_;
};

// For the forms in which each index stands for one element.
void expect_elementwise(Call& call, const Tensor& data, const Tensor& indices, int axis) {
  if (indices.rank() != data.rank()) call.refuse("the data and the indices differ in rank", "use op::expand_dims");
  for (int d = 0; d < data.rank(); ++d) {
    const Tuple extents{indices.shape()[d], data.shape()[d]};
    if (d == axis || extents[0].same_as(extents[1])) continue;
    call.expect(extents[0] <= extents[1], "the indices have extent {} and the data only {}, on axis {}",
                joined({extents, {d}}), "slice the indices");
  }
}

// How many axes of the data each row of indices picks from.
int depth_of(const Call& call, const Tensor& indices, int64_t available) {
  const int64_t depth = indices.rank() == 0 ? -1 : indices.shape().back().as_int().value_or(-1);
  if (depth < 0 || depth > available) {
    call.refuse(fmt::format("the last extent of the indices must be a constant of at most {}", available),
                "put one coordinate for each indexed axis along the last axis");
  }
  return static_cast<int>(depth);
}

Tensor define_scatter(const Call& call, Attributes attributes, const Tensor& data, const Tensor& updates,
                      Combine combine, const std::function<Tuple(const Tuple&)>& target, Location where) {
  if (updates.dtype() != data.dtype()) call.refuse("the data and the updates differ in type", "use op::cast");
  if (combine == Combine::add || combine == Combine::multiply) call.expect(Kind::numbers, data);
  using Function = Expr (*)(const Operand&, const Operand&);
  constexpr std::array<Function, 5> functions{nullptr, operator+, operator*, min, max};
  attributes["combine"] = combine_names.at(static_cast<size_t>(combine));
  const ScatterOptions options{.combine = functions.at(static_cast<size_t>(combine)), .algebra = Algebra::commutative};
  const auto update = [&](const Tuple& u) { return Update{target(u), call.checked(updates(u))}; };
  return call.define(attributes, [&] { return scatter(data, updates.shape(), update, options, {}, where); });
}

void expect_shape_of_updates(Call& call, const Tensor& updates, const Tuple& shape) {
  if (updates.shape().size() != shape.size()) {
    call.refuse("the updates must have the shape " + detail::shape_text(shape), "use op::broadcast_to");
  }
  for (size_t d = 0; d < shape.size(); ++d) {
    call.same_extent(updates.shape()[d], shape[d], fmt::format("on axis {} the updates' extent and the one needed", d));
  }
}

}  // namespace

Tensor gather(const Tensor& data, const Tensor& indices, int64_t axis, const GatherOptions& options, Location where) {
  const Call call("gather", {data, indices}, where);
  const int d = call.axis(axis, data.rank());
  const Indices picks(call, indices, {data.shape()[d]}, options.out_of_range);
  const Tuple shape = joined({part_of(data.shape(), 0, d), indices.shape(), part_of(data.shape(), d + 1, data.rank())});
  return call.define({{"axis", d}, {"out_of_range", picks.mode_name()}}, shape, [&](const Tuple& i) {
    const Tuple at = part_of(i, d, d + indices.rank());
    const Tuple index = joined({part_of(i, 0, d), {picks.position(at)}, part_of(i, d + indices.rank(), i.size())});
    return picks.checked(data(index), at);
  });
}

Tensor gather_elements(const Tensor& data, const Tensor& indices, int64_t axis, const GatherOptions& options,
                       Location where) {
  Call call("gather_elements", {data, indices}, where);
  const int d = call.axis(axis, data.rank());
  expect_elementwise(call, data, indices, d);
  const Indices picks(call, indices, {data.shape()[d]}, options.out_of_range);
  return call.define({{"axis", d}, {"out_of_range", picks.mode_name()}}, indices.shape(),
                     [&](const Tuple& i) { return picks.checked(data(replaced(i, d, picks.position(i))), i); });
}

Tensor gather_nd(const Tensor& data, const Tensor& indices, const GatherNdOptions& options, Location where) {
  Call call("gather_nd", {data, indices}, where);
  const int64_t batch = options.batch_dims;
  if (batch < 0 || batch > data.rank() || (batch > 0 && batch >= indices.rank())) {
    call.refuse(fmt::format("batch_dims is {}", batch), "count the leading axes that both tensors have");
  }
  const int depth = depth_of(call, indices, data.rank() - batch);
  for (int d = 0; d < batch; ++d) call.same_extent(indices.shape()[d], data.shape()[d], "the extents of a batch axis");
  const Indices picks(call, indices, part_of(data.shape(), batch, batch + depth), options.out_of_range);
  const int rows = indices.rank() - 1;
  const Tuple shape = joined({part_of(indices.shape(), 0, rows), part_of(data.shape(), batch + depth, data.rank())});
  return call.define({{"batch_dims", batch}, {"out_of_range", picks.mode_name()}}, shape, [&](const Tuple& i) {
    const auto at = [&](int k) { return joined({part_of(i, 0, rows), {k}}); };
    Tuple index = part_of(i, 0, batch);
    for (int k = 0; k < depth; ++k) index.push_back(picks.position(at(k), k));
    Expr element = data(joined({index, part_of(i, rows, i.size())}));
    for (int k = depth - 1; k >= 0; --k) element = picks.checked(element, at(k), k);
    return element;
  });
}

Tensor scatter_elements(const Tensor& data, const Tensor& indices, const Tensor& updates, int64_t axis,
                        const UpdateOptions& options, Location where) {
  Call call("scatter_elements", {data, indices, updates}, where);
  const int d = call.axis(axis, data.rank());
  expect_elementwise(call, data, indices, d);
  expect_shape_of_updates(call, updates, indices.shape());
  const Indices picks(call, indices, {data.shape()[d]}, options.out_of_range);
  const auto target = [&](const Tuple& u) { return replaced(u, d, call.checked(picks.checked(picks.position(u), u))); };
  return define_scatter(call, {{"axis", d}, {"out_of_range", picks.mode_name()}}, data, updates, options.combine,
                        target, where);
}

Tensor scatter_nd(const Tensor& data, const Tensor& indices, const Tensor& updates, const UpdateOptions& options,
                  Location where) {
  Call call("scatter_nd", {data, indices, updates}, where);
  const int depth = depth_of(call, indices, data.rank());
  const int rows = indices.rank() - 1;
  expect_shape_of_updates(call, updates,
                          joined({part_of(indices.shape(), 0, rows), part_of(data.shape(), depth, data.rank())}));
  const Indices picks(call, indices, part_of(data.shape(), 0, depth), options.out_of_range);
  const auto target = [&](const Tuple& u) {
    Tuple index;
    for (int k = 0; k < depth; ++k) {
      const Tuple at = joined({part_of(u, 0, rows), {k}});
      index.push_back(call.checked(picks.checked(picks.position(at, k), at, k)));
    }
    return joined({index, part_of(u, rows, u.size())});
  };
  return define_scatter(call, {{"out_of_range", picks.mode_name()}}, data, updates, options.combine, target, where);
}

bool is_indexing(const Operation& operation) {
  static const std::unordered_set<std::string_view> names{"gather", "gather_elements", "gather_nd", "scatter_elements",
                                                          "scatter_nd"};
  return names.contains(operation.name) && operation.attributes.contains("out_of_range");
}

bool rearranges(const Operation& operation) {
  static const std::unordered_set<std::string_view> names{
      "identity", "reshape", "flatten", "batch_flatten", "squeeze", "expand_dims", "transpose", "broadcast_to", "tile"};
  return names.contains(operation.name) && !operation.inputs.empty();
}

bool refuses_outliers(const Operation& operation) { return mode_of(operation) == OutOfRange::error; }

std::vector<Expr> indexed_extents(const Operation& operation) {
  const int64_t first = first_indexed_axis(operation);
  const int64_t depth = operation.name.ends_with("_nd") ? operation.inputs[1].shape().back().as_int().value_or(0) : 1;
  return part_of(operation.inputs[0].shape(), first, first + depth);
}

Tensor positions(const Operation& operation, Location where) {
  const Tensor& indices = operation.inputs[1];
  const Tuple extents = indexed_extents(operation);
  Call call("positions", {indices}, where);
  for (const Expr& extent : extents) expect_index_type(call, DType::i32, extent);
  const Indices picks(call, indices, extents, mode_of(operation));
  const Attributes attributes{{"extents", attribute_of(extents)}, {"out_of_range", picks.mode_name()}};
  return call.define(attributes, indices.shape(), [&](const Tuple& i) {
    Expr position = extents.empty() ? call.integer(0) : picks.position(i);
    for (size_t k = 1; k < extents.size(); ++k) position = select(i.back() == k, picks.position(i, k), position);
    return taut::cast(DType::i32, position);
  });
}

Tensor index_again(const Operation& operation, const std::vector<Tensor>& inputs, Location where) {
  const int64_t axis = first_indexed_axis(operation);
  const OutOfRange mode = mode_of(operation);
  if (operation.name == "gather") return gather(inputs[0], inputs[1], axis, {mode}, where);
  if (operation.name == "gather_elements") return gather_elements(inputs[0], inputs[1], axis, {mode}, where);
  if (operation.name == "gather_nd") return gather_nd(inputs[0], inputs[1], {mode, axis}, where);
  const UpdateOptions options{enumerator<Combine>(operation, "combine", combine_names), mode};
  if (operation.name == "scatter_nd") return scatter_nd(inputs[0], inputs[1], inputs[2], options, where);
  return scatter_elements(inputs[0], inputs[1], inputs[2], axis, options, where);
}

}  // namespace taut::op
