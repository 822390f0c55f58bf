#include "graph/known_elements.h"

#include <taut/kernel.h>

#include <cstring>

#include "te/expr/print.h"
#include "te/tensor/definition.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

// Of the elements of a tensor that is folded, times the values that each of them reduces.
constexpr int64_t max_folded_steps = 4096;

std::optional<int64_t> count_of(const std::vector<Expr>& extents) {
  int64_t count = 1;
  for (const Expr& extent : extents) {
    const int64_t known = extent.as_int().value_or(INT64_MAX);
    if (known > max_folded_steps || count * known > max_folded_steps) return {};
    count *= known;
  }
  return count;
}

std::vector<Expr> index_at(int64_t position, const std::vector<Expr>& extents) {
  std::vector<Expr> index(extents.size());
  for (size_t d = extents.size(); d-- > 0; position /= extents[d]->payload) {
    index[d] = integer(position % extents[d]->payload);
  }
  return index;
}

// Null for f16 and bf16.
Expr number_at(const Array& array, int64_t position) {
  const DType type = array.dtype();
  if (type == DType::f32) return floating(array.values<float>()[position], type);
  if (type == DType::f64) return floating(array.values<double>()[position], type);
  if (is_float(type)) return {};
  int64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(array.data()) + (position * byte_size(type)), byte_size(type));
  return integer(bits, type);
}

// By compiling it. It reads only constants.
std::vector<Expr> evaluated(const Tensor& tensor) {
  const DType type = is_float(tensor.dtype()) ? DType::f64 : tensor.dtype();
  const Tensor wide = compute(tensor.shape(), [&](const Tuple& i) { return cast(type, tensor(i)); }, tensor.name());
  const Array array(wide.shape(), type);
  build(Schedule({wide}), {wide})(array);
  std::vector<Expr> elements;
  for (int64_t n = 0; n < array.size(); ++n) {
    const Expr number = number_at(array, n);
    elements.push_back(is_float(type) ? floating(float_value(number), tensor.dtype()) : number);
  }
  return elements;
}

// The simplifier leaves arithmetic on floats to the kernel.
Expr as_constant(const Expr& e) {
  return e->op == Op::constant || !e->variables.empty() ? e : evaluated(compute({}, [&] { return e; }))[0];
}

std::vector<Tensor> sources_of(const Tensor& tensor) { return tensor->formula.sources(); }

}  // namespace

// A read that cannot be folded stays, since a select may yet drop it.
Expr KnownElements::element(const Expr& read) const {
  const Tensor source = tensor_of(read);
  const std::vector<Expr> indices = indices_of(read);
  int64_t position = 0;
  for (size_t d = 0; d < indices.size(); ++d) {
    const int64_t index = indices[d].as_int().value_or(-1);
    const int64_t extent = source.shape()[d].as_int().value_or(0);
    if (index < 0 || index >= extent) return read;
    position = (position * extent) + index;
  }
  const auto* constant = source->formula.as<Formula::Constant>();
  const Array data = constant ? constant->data : Array();
  const std::optional<std::vector<Expr>>& folded = folded_.at(source);
  const Expr number = folded ? (*folded)[position] : data.defined() ? number_at(data, position) : Expr();
  return number.defined() ? number : read;
}

std::optional<std::vector<Expr>> KnownElements::combiner(const Tensor& tensor) const {
  const Formula& formula = tensor->formula;
  std::vector<Expr> variables = as_exprs(formula.axes);
  std::vector<Expr> extents = tensor.shape();
  for (const ReduceRange& range : formula.ranges()) {
    variables.push_back(range.axis);
    extents.push_back(range.begin.as_int() == 0 ? range.extent() : Expr(INT64_MAX));
  }
  const bool reduces = formula.is<Formula::Reduction>() && is_true(formula.where());
  const bool is_folded = reduces || formula.is<Formula::Map>() || formula.is<Formula::Constant>();
  const std::optional<int64_t> count = count_of(tensor.shape());
  const std::optional<int64_t> steps = count_of(extents);
  if (!is_folded || !steps || !count) return {};

  const auto values_at = [&](int64_t step) {
    Rewriter reads = bottom_up([&](const Expr& e) { return e->op == Op::read ? element(e) : e; });
    return reads(substitution(pair_up(variables, index_at(step, extents)))(formula.values()));
  };
  const auto element_at = [&](int64_t n) {
    if (const auto* constant = formula.as<Formula::Constant>()) return number_at(constant->data, n);
    if (!reduces) return values_at(n)[tensor.result()];
    std::vector<Expr> state = formula.combiner().identity;
    const int64_t each = *steps / *count;
    for (int64_t k = 0; k < each; ++k) state = formula.combiner().apply(state, values_at((n * each) + k));
    return formula.combiner().results(state)[tensor.result()];
  };
  const Facts facts;
  std::vector<Expr> elements;
  for (int64_t n = 0; n < *count; ++n) {
    const Expr e = element_at(n);
    if (!e.defined() || elements.emplace_back(facts.simplify(e))->has_data) return {};
  }
  return elements;
}

std::vector<Expr> KnownElements::of(const Tensor& tensor) {
  const auto unfolded_sources = [&](const Tensor& stage) {
    return folded_.contains(stage) ? std::vector<Tensor>() : sources_of(stage);
  };
  for (const Tensor& stage : producers_first({tensor}, unfolded_sources)) {
    if (!folded_.contains(stage)) folded_.emplace(stage, combiner(stage));
  }
  std::optional<std::vector<Expr>>& elements = folded_.at(tensor);
  if (!elements) {
    const auto fail = [&](const std::string& reason) {
      throw Error(fmt::format("\"{}\" must be known before the model runs, but {}", tensor.name(), reason));
    };
    for (const Tensor& stage : producers_first({tensor}, sources_of)) {
      if (operation_of(stage).name == "placeholder") fail(fmt::format("depends on the input \"{}\"", stage.name()));
      for (const Expr& e : post_order(stage.shape())) {
        if (e->op == Op::variable) fail(fmt::format("cannot be worked out unless the size {} is given", e));
      }
    }
    if (!count_of(tensor.shape())) fail(fmt::format("has more than the limit of {} elements", max_folded_steps));
    elements = evaluated(tensor);
  }
  std::ranges::transform(*elements, elements->begin(), as_constant);
  return *elements;
}

std::vector<int64_t> shape_at(const Tensor& tensor, const std::vector<std::pair<Expr, int64_t>>& sizes) {
  ExprMap values;
  for (const auto& [size, value] : sizes) {
    if (size->op == Op::variable) values.emplace(size, integer(value));
  }
  std::vector<int64_t> shape;
  for (const Expr& extent : substitution(values)(tensor.shape())) {
    const int64_t value = as_constant(extent).as_int().value_or(-1);
    if (value < 0) {
      throw Error(fmt::format("inputs of these sizes give \"{}\" of shape {} the extent {}", tensor.name(),
                              shape_text(tensor.shape()), extent));
    }
    shape.push_back(value);
  }
  return shape;
}

}  // namespace taut::detail
