// A model computes its shapes with ordinary operators, and the importer needs their values at once. For x of (n, 6):
//
//   concat(gather(shape_of(x), [0]), [2, 3])    has the elements    n, 2, 3
//
// Small stages are folded symbolically, element by element, so that sizes stay symbolic. What that cannot do is
// compiled and run, which takes constants alone.
#include "graph/known_elements.h"

#include <taut/kernel.h>

#include <cstring>

#include "te/arith/sum.h"
#include "te/expr/print.h"
#include "te/tensor/definition.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

// The most elements of a tensor that is folded, times the values that each of them reduces.
constexpr int64_t most_folded_points = 4096;

// None if an extent is symbolic, or if there are too many to fold.
std::optional<int64_t> count_points(const std::vector<Expr>& extents) {
  int64_t count = 1;
  for (const Expr& extent : extents) {
    const int64_t known = extent.as_int().value_or(INT64_MAX);
    if (known > most_folded_points || count * known > most_folded_points) return {};
    count *= known;
  }
  return count;
}

// The index of the point with this number in row-major order. The extents are constants.
std::vector<Expr> index_at(int64_t position, const std::vector<Expr>& extents) {
  std::vector<Expr> index(extents.size());
  for (size_t d = extents.size(); d-- > 0;) {
    index[d] = integer(position % extents[d]->payload);
    position /= extents[d]->payload;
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

// The elements of a tensor that reads only constants, from a kernel. Floats come back as f64, which holds them all.
std::vector<Expr> compile_and_run(const Tensor& tensor) {
  const DType type = is_float(tensor.dtype()) ? DType::f64 : tensor.dtype();
  const Location where = tensor->where;
  const Tensor wide =
      compute(tensor.shape(), [&](const Tuple& i) { return cast(type, tensor(i)); }, tensor.name(), where);
  const Array array(wide.shape(), type, where);
  build(Schedule({wide}), {wide}, {}, where).run({array}, Location());
  std::vector<Expr> elements;
  for (int64_t n = 0; n < array.size(); ++n) {
    const Expr number = number_at(array, n);
    elements.push_back(is_float(type) ? floating(float_value(number), tensor.dtype()) : number);
  }
  return elements;
}

// The value of an expression without variables. The simplifier leaves arithmetic on floats to the kernel.
Expr as_constant(const Expr& e) {
  if (e->op == Op::constant || !e->variables.empty()) return e;
  return compile_and_run(compute({}, [&] { return e; }, {}, Location()))[0];
}

// Whether a sum, a difference, a product or a negation of constants leaves i64.
bool overflows(Op op, const std::vector<Expr>& operands) {
  const Wide a = operands.front().as_int().value_or(0);
  const Wide b = operands.back().as_int().value_or(0);
  Wide exact = -a;
  if (op == Op::add) exact = a + b;
  if (op == Op::sub) exact = a - b;
  if (op == Op::mul) exact = a * b;
  return exact < INT64_MIN || exact > INT64_MAX;
}

std::vector<Tensor> sources_of(const Tensor& tensor) { return tensor->formula.sources(); }

void check_can_run_now(const Tensor& tensor) {
  const auto fail = [&](const std::string& reason) {
    throw Error(fmt::format("\"{}\" must be known before the model runs, but {}", tensor.name(), reason));
  };
  for (const Tensor& stage : producers_first({tensor}, sources_of)) {
    if (stage->formula.is<Formula::Placeholder>()) fail(fmt::format("depends on the input \"{}\"", stage.name()));
    for (const Expr& size : find_all(stage.shape(), Op::variable)) {
      fail(fmt::format("cannot be worked out unless the size {} is given", size));
    }
  }
  if (!count_points(tensor.shape())) fail(fmt::format("has more than the limit of {} elements", most_folded_points));
}

}  // namespace

// A read that cannot be folded stays, since a select may yet drop it.
Expr KnownElements::fold_read(const Expr& read) const {
  const Tensor source = tensor_of(read);
  const std::vector<Expr> indices = indices_of(read);
  int64_t position = 0;
  for (size_t d = 0; d < indices.size(); ++d) {
    const int64_t index = indices[d].as_int().value_or(-1);
    const int64_t extent = source.shape()[d].as_int().value_or(0);
    if (index < 0 || index >= extent) return read;
    position = (position * extent) + index;
  }
  if (const std::optional<std::vector<Expr>>& folded = folded_.at(source)) return (*folded)[position];
  // A constant may be too large to fold, and can still be read.
  const auto* constant = source->formula.as<Formula::Constant>();
  const Expr number = constant ? number_at(constant->data, position) : Expr();
  return number.defined() ? number : read;
}

std::optional<std::vector<Expr>> KnownElements::fold(const Tensor& tensor) const {
  const Formula& formula = tensor->formula;
  const bool reduces = formula.is<Formula::Reduction>() && is_true(formula.where());
  if (!reduces && !formula.is<Formula::Map>() && !formula.is<Formula::Constant>()) return {};

  // A point is an element, together with one value of each reduction axis.
  std::vector<Expr> variables = as_exprs(formula.axes);
  std::vector<Expr> extents = tensor.shape();
  for (const ReduceRange& range : formula.ranges()) {
    if (range.begin.as_int() != 0) return {};
    variables.push_back(range.axis);
    extents.push_back(range.extent());
  }
  const std::optional<int64_t> count = count_points(tensor.shape());
  const std::optional<int64_t> points = count_points(extents);
  if (!count || !points) return {};

  const auto values_at = [&](int64_t point) {
    Rewriter fold_reads = bottom_up([&](const Expr& e) { return e->op == Op::read ? fold_read(e) : e; });
    return fold_reads(substitution(pair_up(variables, index_at(point, extents)))(formula.values()));
  };
  const auto element_at = [&](int64_t n) {
    if (const auto* constant = formula.as<Formula::Constant>()) return number_at(constant->data, n);
    if (!reduces) return values_at(n)[tensor.result()];
    std::vector<Expr> state = formula.combiner().identity;
    const int64_t each = *points / *count;
    for (int64_t k = 0; k < each; ++k) state = formula.combiner().apply(state, values_at((n * each) + k));
    return formula.combiner().results(state)[tensor.result()];
  };
  const Facts facts;
  std::vector<Expr> elements;
  for (int64_t n = 0; n < *count; ++n) {
    const Expr element = element_at(n);
    if (!element.defined()) return {};
    elements.push_back(facts.simplify(element));
    if (elements.back()->has_data) return {};
  }
  return elements;
}

std::vector<Expr> KnownElements::of(const Tensor& tensor) {
  const auto untried_sources = [&](const Tensor& stage) {
    return folded_.contains(stage) ? std::vector<Tensor>() : sources_of(stage);
  };
  for (const Tensor& stage : producers_first({tensor}, untried_sources)) {
    if (!folded_.contains(stage)) folded_.emplace(stage, fold(stage));
  }
  std::optional<std::vector<Expr>>& elements = folded_.at(tensor);
  if (!elements) {
    check_can_run_now(tensor);
    elements = compile_and_run(tensor);
  }
  std::ranges::transform(*elements, elements->begin(), as_constant);
  return *elements;
}

std::vector<int64_t> shape_at(const Tensor& tensor, const std::vector<std::pair<Expr, int64_t>>& sizes) {
  ExprMap values;
  for (const auto& [size, value] : sizes) {
    if (size->op == Op::variable) values.emplace(size, integer(value));
  }
  const auto fail = [&](const std::string& what) {
    throw Error(tensor->where, fmt::format("inputs of these sizes give \"{}\" of shape {} {}", tensor.name(),
                                           shape_text(tensor.shape()), what));
  };
  Rewriter at_sizes = substitution(values);
  for (const Expr& e : post_order(tensor.shape())) {
    if (!is_arithmetic(e)) continue;
    std::vector<Expr> operands = at_sizes(e->operands);
    std::ranges::transform(operands, operands.begin(), as_constant);
    if (overflows(e->op, operands)) fail("an extent that does not fit in i64");
  }
  std::vector<int64_t> shape;
  for (const Expr& extent : at_sizes(tensor.shape())) {
    const int64_t value = as_constant(extent).as_int().value_or(-1);
    if (value < 0) fail(fmt::format("the extent {}", extent));
    shape.push_back(value);
  }
  return shape;
}

}  // namespace taut::detail
