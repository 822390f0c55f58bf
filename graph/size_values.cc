#include "graph/size_values.h"

#include <taut/kernel.h>

#include <cmath>
#include <cstring>

#include "te/arith/sum.h"
#include "te/expr/print.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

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

// What exporters write to scale an extent, as in floor(f32(n) * 0.5). The simplifier leaves floats to the kernel, and
// compiling one for each run would take longer than many a model. A double rounds these as f32 would.
Expr fold_float_arithmetic(const Expr& e) {
  const auto is_constant = [](const Expr& operand) { return operand->op == Op::constant; };
  if (e->operands.empty() || !is_float(e->operands[0]->type) || !std::ranges::all_of(e->operands, is_constant)) {
    return e;
  }
  const double a = float_value(e->operands.front());
  const double b = float_value(e->operands.back());
  const bool are_moderate = std::abs(a) < 0x1p62 && std::abs(b) < 0x1p62;
  if (!are_moderate) return e;
  switch (e->op) {
    case Op::add: return floating(a + b, e->type);
    case Op::sub: return floating(a - b, e->type);
    case Op::mul: return floating(a * b, e->type);
    case Op::div: return floating(a / b, e->type);
    case Op::min: return floating(std::min(a, b), e->type);
    case Op::max: return floating(std::max(a, b), e->type);
    case Op::floor: return floating(std::floor(a), e->type);
    case Op::ceil: return floating(std::ceil(a), e->type);
    case Op::eq: return boolean(a == b);
    case Op::ne: return boolean(a != b);
    case Op::lt: return boolean(a < b);
    case Op::le: return boolean(a <= b);
    case Op::cast: return e->type == DType::i64 ? integer(static_cast<int64_t>(a)) : e;
    default: return e;
  }
}

Rewriter with_values(const SizeValues& sizes) {
  ExprMap values;
  for (const auto& [size, value] : sizes) {
    if (size->op == Op::variable) values.emplace(size, integer(value));
  }
  return substitution(values);
}

}  // namespace

Expr number_at(const Array& array, int64_t position) {
  const DType type = array.dtype();
  if (type == DType::f32) return floating(array.values<float>()[position], type);
  if (type == DType::f64) return floating(array.values<double>()[position], type);
  if (is_float(type)) return {};
  int64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(array.data()) + (position * byte_size(type)), byte_size(type));
  return integer(bits, type);
}

// Floats come back as f64, which holds them all.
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

Expr as_constant(const Expr& e) {
  if (e->op == Op::constant || !e->variables.empty()) return e;
  const Expr folded = rewrite(e, fold_float_arithmetic);
  return folded->op == Op::constant ? folded : compile_and_run(compute({}, [&] { return folded; }, {}, Location()))[0];
}

int64_t number_at_sizes(const Expr& e, const SizeValues& sizes) {
  const Expr number = as_constant(with_values(sizes)(e));
  if (number->op != Op::constant) throw Error(fmt::format("{} depends on a size that is not known", e));
  return number->payload;
}

std::vector<int64_t> shape_at(const Tensor& tensor, const SizeValues& sizes) {
  const auto fail = [&](const std::string& what) {
    throw Error(tensor->where, fmt::format("inputs of these sizes give \"{}\" of shape {} {}", tensor.name(),
                                           shape_text(tensor.shape()), what));
  };
  Rewriter at_sizes = with_values(sizes);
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
