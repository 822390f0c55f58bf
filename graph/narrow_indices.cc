// Gives every gather and scatter i32 indices, of which a vector holds twice as many, and computes them in i32 from as
// far back as no value changes:
//
//   gather(x, add(argmax(s), 1))    becomes    gather(x, add(argmax(s), 1))    with argmax and add in i32
//   gather(x, reshape(input))       becomes    gather(x, reshape(checked_cast(input)))
//
// A walk from the consumers decides which operators give i32. A walk from the producers then rebuilds them.
#include <taut/ops.h>

#include <ranges>

#include "graph/rebuild.h"
#include "runtime/array.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/ops/call.h"
#include "te/ops/indexing.h"
#include "te/tensor/operator.h"

namespace taut::graph {

using namespace detail;

namespace {

constexpr size_t indices_input = 1;  // Of a gather or a scatter.

// What the readers of a tensor ask of it. It can give i32 only if some want that and none objects.
struct Demand {
  bool as_index = false;     // In i32. A value that does not fit would be out of range anyway.
  bool as_operand = false;   // In i32, which must hold all its values.
  bool in_own_type = false;  // Unchanged.

  bool wants_i32() const { return (as_index || as_operand) && !in_own_type; }
  void add(const Demand& other) {
    as_index |= other.as_index;
    as_operand |= other.as_operand;
    in_own_type |= other.in_own_type;
  }
};

bool always_fits(const Tensor& tensor) {
  return is_integer(tensor.dtype()) && tensor->known[tensor.result()].limits.within(bounds_of_type(DType::i32));
}

// Whether its values fit in i32 unless a size does not, as those of an argmax over a symbolic extent do.
bool fits(const Tensor& tensor) {
  const KnownRange& known = tensor->known[tensor.result()];
  return always_fits(tensor) || (known.max.defined() && known.limits.min >= INT32_MIN);
}

// Such a comparison gives the same in either type, so it follows its inputs and asks nothing of them.
bool compares_narrow_values(const Tensor& tensor, const TypedOperation& operation) {
  const Formula& formula = tensor->formula;
  const bool compares = formula.is<Formula::Map>() && is_comparison(formula.values()[tensor.result()]->op);
  return compares && stages_of(tensor).size() == 1 && std::ranges::all_of(operation.inputs, fits);
}

bool is_cast(const TypedOperation& operation) { return operation.name == "cast" && operation.find<DType>("dtype"); }

// Whether the type of the result goes with that of this input: true of add, and not of argmax.
bool sets_type(const TypedOperation& operation, const Tensor& input) {
  const bool has_own_type = operation.attributes.contains("dtype") || operation.attributes.contains("index_type");
  return is_integer(input.dtype()) && (is_cast(operation) || !has_own_type);
}

// Whether the operator can give i32 itself, so that no conversion need follow it.
bool can_narrow(const Tensor& tensor, const TypedOperation& operation, const Demand& demand) {
  const bool is_wide = !bounds_of_type(tensor.dtype()).within(bounds_of_type(DType::i32));
  if (!demand.wants_i32() || !is_wide || tensor->types.size() > 1) return false;

  // The inputs that would become i32 with it.
  std::vector<Tensor> operands = operation.inputs;
  if (op::is_indexing(operation)) operands.erase(operands.begin() + indices_input);
  std::erase_if(operands, [&](const Tensor& input) { return !sets_type(operation, input); });

  // Other kinds of stage take or give whole arrays, whose types cannot change.
  const auto has_formula = [](const Tensor& stage) {
    return stage->formula.is<Formula::Map>() || stage->formula.is<Formula::Reduction>();
  };
  if (!std::ranges::all_of(operands.empty() ? std::vector{tensor} : stages_of(tensor), has_formula)) return false;

  // The checked conversion of an index may as well come before a reshape as after it.
  if (!demand.as_operand && op::rearranges(operation)) return true;
  return fits(tensor) && std::ranges::all_of(operands, fits);
}

// The same operator with an i32 result, which is checked unless it always fits.
Tensor with_i32_result(const Tensor& tensor) {
  if (tensor.dtype() == DType::i32) return tensor;
  Formula formula = tensor->formula;
  auto* map = formula.as<Formula::Map>();
  Expr& value = map ? map->values[0] : std::get<Formula::Reduction>(formula.body).combiner.finish[0];
  const Expr narrow = convert(DType::i32, value);
  if (always_fits(tensor)) {
    value = narrow;
  } else {
    const Failure failure{tensor->where, {escape_braces(tensor.name()) + ": {} does not fit in i32"}};
    const Expr number = value->type == DType::u64 ? value : convert(DType::i64, value);
    value = select(check(op::fits(value, DType::i32), failure, {number}), narrow, 0);
  }
  const auto say_i32 = [](TypedOperation& operation) {
    for (const char* name : {"dtype", "index_type"}) {
      if (operation.attributes.contains(name)) operation.attributes[name] = DType::i32;
    }
  };
  return redefined(tensor, tensor.name(), std::move(formula), edited(tensor->operations, say_i32));
}

template <class T>
Tensor constant_in_i32(const Tensor& tensor) {
  const Array values(tensor.shape(), DType::i32, tensor->where);
  std::ranges::transform(tensor->formula.as<Formula::Constant>()->data.values<T>(), values.values<int32_t>().begin(),
                         [](T value) { return static_cast<int32_t>(value); });
  return constant(values, tensor.name(), tensor->where);
}

// An i32 tensor beside the original, which other readers go on using.
Tensor converted_to_i32(const Tensor& tensor, Location where) {
  if (!always_fits(tensor)) return named_after(tensor, [&] { return op::checked_cast(tensor, DType::i32, where); });
  const TypedOperation operation = typed_operation(tensor);
  if (operation.name == "full" && tensor->formula.is<Formula::Map>()) return with_i32_result(tensor);
  if (tensor->formula.is<Formula::Constant>()) {
    return with_integer_type(tensor.dtype(), [&]<class T>(T /*zero*/) { return constant_in_i32<T>(tensor); });
  }
  const bool is_widened_i32 = is_cast(operation) && operation.inputs.at(0).dtype() == DType::i32;
  if (is_widened_i32 && tensor.dtype() == DType::i64) return operation.inputs[0];
  return named_after(tensor, [&] { return op::cast(tensor, DType::i32, where); });
}

class Narrowing {
 public:
  // Works out, consumers first, which operators give i32 from now on.
  Narrowing(const std::vector<Tensor>& outputs, Location where) : where_(where) {
    std::unordered_map<Tensor, Demand> demands;
    for (const Tensor& output : outputs) demands[output].in_own_type = true;
    const std::vector<Tensor> all = tensors(outputs);
    for (const Tensor& tensor : std::views::reverse(all)) {
      const TypedOperation operation = typed_operation(tensor);
      if (op::is_indexing(operation)) check_axes(tensor, operation);
      if (compares_narrow_values(tensor, operation)) continue;
      const Demand demand = demands[tensor];
      if (can_narrow(tensor, operation, demand)) narrowed_.insert(tensor);
      for (size_t k = 0; k < operation.inputs.size(); ++k) {
        demands[operation.inputs[k]].add(demand_on_input(tensor, operation, k, demand));
      }
    }
  }

  // Rebuilds one operator on its new inputs.
  Tensor operator()(const Tensor& original, std::vector<Tensor> inputs) {
    TypedOperation operation = typed_operation(original);
    const auto is_narrowed = [&](const Tensor& tensor) { return narrowed_.contains(tensor); };
    const bool narrows = is_narrowed(original);
    const bool follows =
        compares_narrow_values(original, operation) && std::ranges::any_of(operation.inputs, is_narrowed);
    const bool indexes = op::is_indexing(operation);
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (indexes && k == indices_input) continue;
      if (follows || (narrows && sets_type(operation, inputs[k]))) inputs[k] = as_i32(inputs[k], original);
    }
    if (indexes) {
      operation.inputs = inputs;
      inputs[indices_input] = i32_indices(original, operation);
    }
    // A cast from i32 to i32 is needless.
    if (narrows && is_cast(operation) && inputs.at(0).dtype() == DType::i32) return inputs[0];
    const Tensor rebuilt = rebuilder_.with_inputs(original, inputs);
    return narrows ? with_i32_result(rebuilt) : rebuilt;
  }

 private:
  // Without a line of the caller's, as for a model, what is done for an operator is done at that one's place.
  Location place_for(const Tensor& tensor) const { return where_.is_known() ? where_ : tensor->where; }

  void check_axes(const Tensor& tensor, const TypedOperation& operation) const {
    for (const Expr& extent : op::indexed_extents(operation)) {
      if (extent.as_int().value_or(0) - 1 <= INT32_MAX) continue;
      refuse(place_for(tensor),
             {.cause = fmt::format("narrow_indices: {} indexes an axis of extent {}, which is too long for i32",
                                   tensor.name(), extent),
              .state = where_.is_known() ? tensor->where.text() + ": defines it" : "",
              .hint = "split the axis with op::reshape, and use op::gather_nd"});
    }
  }

  Demand demand_on_input(const Tensor& tensor, const TypedOperation& operation, size_t k, const Demand& own) const {
    const Tensor& input = operation.inputs[k];
    if (k == indices_input && op::is_indexing(operation)) {
      if (op::refuses_out_of_range(operation)) return {.as_index = true};
      // To clip or wrap an index takes its whole value.
      return fits(input) ? Demand{.as_operand = true} : Demand{.in_own_type = true};
    }
    if (!narrowed_.contains(tensor) || !sets_type(operation, input)) return {.in_own_type = true};
    return op::rearranges(operation) ? own : Demand{.as_operand = true};
  }

  Tensor i32_indices(const Tensor& original, const TypedOperation& operation) {
    const Tensor& indices = operation.inputs[indices_input];
    if (op::refuses_out_of_range(operation) || fits(indices)) return as_i32(indices, original);
    // 2^32 + 1 must be clipped or wrapped before it loses its high bits.
    return named_after(indices, [&] { return op::positions(operation, original->where); });
  }

  // Each tensor is converted once, for its first reader.
  Tensor as_i32(const Tensor& tensor, const Tensor& reader) {
    if (tensor.dtype() == DType::i32) return tensor;
    Tensor& result = conversions_[tensor];
    if (!result.defined()) result = converted_to_i32(tensor, place_for(reader));
    return result;
  }

  Location where_;
  std::unordered_set<Tensor> narrowed_;  // Of the original graph.
  TensorMap conversions_;
  Rebuilder rebuilder_;
};

}  // namespace

std::vector<Tensor> narrow_indices(const std::vector<Tensor>& outputs, Location where) {
  return map_graph(outputs, Narrowing(outputs, where));
}

}  // namespace taut::graph
