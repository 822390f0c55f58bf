// Gives every gather and scatter i32 indices, and computes those in i32 from as far back as no value changes.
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

// What the readers of a tensor ask of it. The greatest holds.
enum class Need : uint8_t {
  nothing,
  index,     // In i32. A value that does not fit would be an Error anyway.
  operand,   // In i32, which holds all its values.
  original,  // In its own type.
};

bool surely_fits(const Tensor& tensor) {
  return is_integer(tensor.dtype()) && tensor->known[tensor.result()].limits.within(bounds_of_type(DType::i32));
}

// Or it does unless a size is too large for i32.
bool fits(const Tensor& tensor) {
  const KnownRange& known = tensor->known[tensor.result()];
  return surely_fits(tensor) || (known.max.defined() && known.limits.min >= INT32_MIN);
}

bool compares_narrow_values(const Tensor& tensor, const Operation& operation) {
  const Formula& formula = tensor->formula;
  const bool compares = formula.is<Formula::Map>() && is_comparison(formula.values()[tensor.result()]->op);
  return compares && stages_of(tensor).size() == 1 && std::ranges::all_of(operation.inputs, fits);
}

bool is_cast(const Operation& operation) { return operation.name == "cast" && operation.attributes.contains("dtype"); }

// Whether the type of the result goes with that of this input.
bool sets_type(const Operation& operation, const Tensor& input) {
  const bool has_own_type = operation.attributes.contains("dtype") || operation.attributes.contains("index_type");
  return is_integer(input.dtype()) && (is_cast(operation) || !has_own_type);
}

// Whether the operator can give i32 itself, so that no conversion need follow it.
bool can_narrow(const Tensor& tensor, const Operation& operation, Need need) {
  const bool is_wide = !bounds_of_type(tensor.dtype()).within(bounds_of_type(DType::i32));
  if (need == Need::nothing || need == Need::original || !is_wide || tensor->types.size() > 1) return false;
  std::vector<Tensor> values = operation.inputs;
  if (op::is_indexing(operation)) values.erase(values.begin() + 1);
  std::erase_if(values, [&](const Tensor& input) { return !sets_type(operation, input); });
  // Other kinds of stage take or give whole arrays, whose types cannot change.
  const auto has_formula = [](const Tensor& stage) { return stage->formula.is_per_element(); };
  if (!std::ranges::all_of(values.empty() ? std::vector{tensor} : stages_of(tensor), has_formula)) return false;
  return (need == Need::index && op::rearranges(operation)) || (fits(tensor) && std::ranges::all_of(values, fits));
}

// The same operator with an i32 result.
Tensor narrowed(const Tensor& tensor) {
  if (tensor.dtype() == DType::i32) return tensor;
  Formula formula = tensor->formula;
  auto* map = formula.as<Formula::Map>();
  Expr& value = map ? map->values[0] : std::get<Formula::Reduction>(formula.body).combiner.finish[0];
  const Failure failure{tensor->where, {escape_braces(tensor.name()) + ": {} does not fit in i32"}};
  const Expr detail = value->type == DType::u64 ? value : convert(DType::i64, value);
  const Expr narrow = convert(DType::i32, value);
  value = surely_fits(tensor) ? narrow : select(check(op::fits(value, DType::i32), failure, {detail}), narrow, 0);
  const Tensor result = restaged(tensor, tensor.name(), std::move(formula));
  unfinished(result).operations = tensor->operations;
  for (auto& [number, operation] : unfinished(result).operations) {
    for (const char* name : {"dtype", "index_type"}) {
      if (operation.attributes.contains(name)) operation.attributes[name] = DType::i32;
    }
  }
  return result;
}

template <class T>
Tensor narrowed_constant(const Tensor& tensor) {
  const Array values(tensor.shape(), DType::i32);
  std::ranges::transform(tensor->formula.as<Formula::Constant>()->data.values<T>(), values.values<int32_t>().begin(),
                         [](T value) { return static_cast<int32_t>(value); });
  return constant(values, tensor.name(), tensor->where);
}

Tensor converted(const Tensor& tensor, Location where) {
  if (!surely_fits(tensor)) return named_after(tensor, op::checked_cast(tensor, DType::i32, where));
  const Operation operation = operation_of(tensor);
  if (operation.name == "full" && tensor->formula.is<Formula::Map>()) return narrowed(tensor);
  if (tensor->formula.is<Formula::Constant>()) {
    return with_integer_type(tensor.dtype(), [&]<class T>(T /*zero*/) { return narrowed_constant<T>(tensor); });
  }
  const bool widens_i32 = is_cast(operation) && operation.inputs.at(0).dtype() == DType::i32;
  if (widens_i32 && tensor.dtype() == DType::i64) return operation.inputs[0];
  return named_after(tensor, op::cast(tensor, DType::i32, where));
}

class Narrowing {
 public:
  // Works out, consumers first, which operators give i32 from now on.
  Narrowing(const std::vector<Tensor>& outputs, Location where) : where_(where) {
    std::unordered_map<Tensor, Need> needs;
    for (const Tensor& output : outputs) needs[output] = Need::original;
    const std::vector<Tensor> all = tensors(outputs);
    for (const Tensor& tensor : std::views::reverse(all)) {
      const Operation operation = operation_of(tensor);
      if (op::is_indexing(operation)) check_axes(tensor, operation);
      if (compares_narrow_values(tensor, operation)) continue;  // Either type will do.
      const Need need = needs[tensor];
      if (can_narrow(tensor, operation, need)) narrowing_.insert(tensor);
      for (size_t k = 0; k < operation.inputs.size(); ++k) {
        Need& theirs = needs[operation.inputs[k]];
        theirs = std::max(theirs, need_of_input(tensor, operation, k, need));
      }
    }
  }

  Tensor operator()(const Tensor& original, std::vector<Tensor> inputs) {
    Operation operation = operation_of(original);
    const bool narrows = narrowing_.contains(original);
    const bool follows = compares_narrow_values(original, operation) &&
                         std::ranges::any_of(operation.inputs, [&](const Tensor& t) { return narrowing_.contains(t); });
    const bool indexes = op::is_indexing(operation);
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (indexes && k == 1) continue;
      if (follows || (narrows && sets_type(operation, inputs[k]))) inputs[k] = as_i32(inputs[k]);
    }
    if (indexes) {
      operation.inputs = inputs;
      const bool only_converts = op::refuses_outliers(operation) || fits(inputs[1]);
      inputs[1] = only_converts ? as_i32(inputs[1]) : named_after(inputs[1], op::positions(operation, original->where));
    }
    if (narrows && is_cast(operation) && inputs.at(0).dtype() == DType::i32) return inputs[0];
    const Tensor rebuilt = rebuilder_.with_inputs(original, inputs);
    return narrows ? narrowed(rebuilt) : rebuilt;
  }

 private:
  void check_axes(const Tensor& tensor, const Operation& operation) const {
    for (const Expr& extent : op::indexed_extents(operation)) {
      if (extent.as_int().value_or(0) - 1 <= INT32_MAX) continue;
      refuse(where_, {fmt::format("narrow_indices: {} indexes an axis of extent {}, which is too long for i32",
                                  tensor.name(), extent),
                      tensor->where.text() + ": defines it", "split the axis with op::reshape, and use op::gather_nd"});
    }
  }

  Need need_of_input(const Tensor& tensor, const Operation& operation, size_t k, Need own) const {
    const Tensor& input = operation.inputs[k];
    if (k == 1 && op::is_indexing(operation)) {
      if (op::refuses_outliers(operation)) return Need::index;
      return fits(input) ? Need::operand : Need::original;
    }
    if (!narrowing_.contains(tensor) || !sets_type(operation, input)) return Need::original;
    return op::rearranges(operation) ? own : Need::operand;
  }

  Tensor as_i32(const Tensor& tensor) {
    if (tensor.dtype() == DType::i32) return tensor;
    Tensor& result = conversions_[tensor];
    if (!result.defined()) result = converted(tensor, where_);
    return result;
  }

  Location where_;
  std::unordered_set<Tensor> narrowing_;
  TensorMap conversions_;
  Rebuilder rebuilder_;
};

}  // namespace

std::vector<Tensor> narrow_indices(const std::vector<Tensor>& outputs, Location where) {
  return transform(outputs, Narrowing(outputs, where));
}

}  // namespace taut::graph
