#include "te/ops/index_reader.h"

#include <unordered_set>

#include "runtime/array.h"
#include "runtime/refuse.h"
#include "te/ops/indexing.h"

namespace taut::op {
namespace {

// Whether the result has exactly the values of the first input.
bool keeps_values(const TypedOperation& operation) {
  const auto* type = operation.find<DType>("dtype");
  if (operation.name == "cast" && type) return widens(operation.inputs.at(0).dtype(), *type);
  return rearranges(operation);
}

// Whether the result has some of the values of the first input, perhaps converted or clamped.
bool passes_values_on(const TypedOperation& operation) {
  static const std::unordered_set<std::string_view> names{
      "cast",   "checked_cast", "declare_range",   "clip",       "slice", "split", "concat", "pad",
      "gather", "gather_nd",    "gather_elements", "dequantize", "round"};
  return rearranges(operation) || (names.contains(operation.name) && !operation.inputs.empty());
}

// Follows first inputs back while `follows` holds, but not so far that a chain of gathers takes quadratic time.
Tensor origin_of(Tensor tensor, bool (*follows)(const TypedOperation&)) {
  constexpr int furthest = 64;
  for (int distance = 0; distance < furthest; ++distance) {
    const TypedOperation operation = typed_operation(tensor);
    if (!follows(operation)) break;
    tensor = operation.inputs[0];
  }
  return tensor;
}

// Element n, in row-major order, is first + n * step.
struct Progression {
  int64_t first, step;
};

// Of a `full` or an `arange` of constant integers.
std::optional<Progression> progression_of(const TypedOperation& operation) {
  const auto constant = [&](const char* name) {
    const auto* value = operation.find<Expr>(name);
    return value ? value->as_int() : std::nullopt;
  };
  if (const auto value = constant("value"); operation.name == "full" && value) return Progression{*value, 0};
  const auto begin = constant("begin");
  const auto step = constant("step");
  if (operation.name == "arange" && begin && step) return Progression{*begin, *step};
  return std::nullopt;
}

// The index of an element that is given by its number in row-major order.
Tuple unflattened(Expr element, const Tuple& shape) {
  Tuple index(shape.size());
  for (size_t d = shape.size(); d-- > 0;) {
    index[d] = element % shape[d];
    element = element / shape[d];
  }
  return index;
}

}  // namespace

IndexReader::IndexReader(const Call& call, const Tensor& indices, Tuple extents, OutOfRange mode)
    : call_(call), indices_(indices), extents_(std::move(extents)), mode_(mode) {
  if (!is_integer(indices.dtype())) {
    call.refuse(fmt::format("the indices are of type {}, but must be integers", indices.dtype()),
                "keep them integers from their source on: a float cannot hold every index");
  }
  if (typed_operation(origin_of(indices, passes_values_on)).name == "quantize") {
    call.refuse("the indices come from quantize, which scales and saturates them",
                "quantize the data alone, and pass the indices as they are");
  }
  if (mode != OutOfRange::error) return;
  // With several extents, a rearrangement changes which of them an index is meant for.
  check_constants(extents_.size() == 1 ? origin_of(indices, keeps_values) : indices);
}

Expr IndexReader::position(const Tuple& at, size_t k) const {
  const Expr index = indices_(at);
  const Expr& extent = extents_[k];
  // A u64 that i64 cannot hold is beyond every extent. It saturates, unless its remainder is wanted.
  const bool is_u64 = index.dtype() == DType::u64;
  const Expr wide = taut::cast(DType::i64, is_u64 ? min(index, INT64_MAX) : index);
  switch (mode_) {
    case OutOfRange::error: return is_unsigned(index.dtype()) ? wide : select(wide < 0, wide + extent, wide);
    case OutOfRange::clip: return clamp(wide, 0, extent - 1);
    case OutOfRange::wrap:
      return is_u64 ? taut::cast(DType::i64, index % taut::cast(DType::u64, extent)) : wide % extent;
  }
  detail::internal_error("there is no such OutOfRange");
}

Expr IndexReader::checked(const Expr& value, const Tuple& at, size_t k) const {
  const Expr& extent = extents_[k];
  // Clipping and wrapping find a position in any axis but an empty one.
  const Expr is_inside = mode_ == OutOfRange::error ? position(at, k) >= 0 && position(at, k) < extent : extent > 0;
  return call_.require(is_inside, value, element_message(indices_) + " is {}, out of range for an axis of extent {}",
                       joined({at, {indices_(at), extent}}));
}

template <class T>
void IndexReader::check_constant(const Tensor& source, int64_t element, T value) const {
  const std::optional<int64_t> extent = extents_[element % extents_.size()].as_int();
  if (!extent || (std::cmp_greater_equal(value, -*extent) && std::cmp_less(value, *extent))) return;
  call_.refuse(fmt::format("{}{} is {}, out of range for an axis of extent {}", source.name(),
                           detail::shape_text(unflattened(call_.integer(element), source.shape())),
                           std::to_string(value), *extent),
               fmt::format("use indices from {} to {}, or OutOfRange::clip or wrap", -*extent, *extent - 1));
}

void IndexReader::check_constants(const Tensor& source) const {
  if (const Array array = values_of(source); array.defined()) {
    detail::with_integer_type(array.dtype(), [&]<class T>(T /*zero*/) {
      for (int64_t n = 0; const T value : array.values<T>()) check_constant(source, n++, value);
    });
  }
  // A progression is monotonic, so its two ends tell.
  const std::optional<Progression> progression = progression_of(typed_operation(source));
  const int64_t count = product_of(source.shape()).as_int().value_or(0);
  if (!progression || count == 0) return;
  for (const int64_t n : {int64_t{0}, count - 1}) {
    const Expr value = taut::cast(source.dtype(), progression->first + (call_.integer(n) * progression->step));
    if (const std::optional<int64_t> number = value.as_int()) check_constant(source, n, *number);
  }
}

}  // namespace taut::op
