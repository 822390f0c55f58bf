#include "graph/boxes/value_range.h"

#include <cmath>

#include "graph/size_values.h"

namespace taut::detail {
namespace {

// Below this a node has the range of its type, which keeps the stack small.
constexpr int deepest_range = 200;
// A step into another stage counts for this many nodes, since its reads may lead to several more.
constexpr int depth_of_a_read = 24;
constexpr int64_t largest_searched_table = 1 << 20;
// Up to here a double holds every integer.
constexpr double largest_exact_integer = 0x1p53;

constexpr ValueRange any_float{-HUGE_VAL, HUGE_VAL, true};

ValueRange range_of_type(DType type) {
  if (is_float(type)) return any_float;
  const ConstantInterval limits = bounds_of_type(type);
  return {static_cast<double>(limits.min), static_cast<double>(limits.max)};
}

ValueRange either(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

// Of a function that only rises or only falls with each operand.
template <class Function>
ValueRange at_corners(const ValueRange& a, const ValueRange& b, Function function) {
  const std::array values{function(a.low, b.low), function(a.low, b.high), function(a.high, b.low),
                          function(a.high, b.high)};
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return any_float;
  return {std::ranges::min(values), std::ranges::max(values), a.may_be_nan || b.may_be_nan};
}

ValueRange truth(bool is_sure, bool is_possible) { return {is_sure ? 1.0 : 0.0, is_possible ? 1.0 : 0.0}; }

ValueRange compared(Op op, const ValueRange& a, const ValueRange& b) {
  const bool is_vast =
      std::max({-a.low, a.high}) > largest_exact_integer && std::max({-b.low, b.high}) > largest_exact_integer;
  if (a.may_be_nan || b.may_be_nan || is_vast) return truth(false, true);
  if (op == Op::lt) return truth(a.high < b.low, a.low < b.high);
  if (op == Op::le) return truth(a.high <= b.low, a.low <= b.high);
  const bool are_equal = a.low == a.high && a == b, may_be_equal = a.low <= b.high && b.low <= a.high;
  return op == Op::eq ? truth(are_equal, may_be_equal) : truth(!may_be_equal, !are_equal);
}

ValueRange remainder_range(const ValueRange& a, const ValueRange& divisor) {
  if (divisor.low <= 0) return any_float;
  const double period = std::floor(a.low / divisor.low) * divisor.low;
  const bool is_in_one_period = divisor.low == divisor.high && a.low > -largest_exact_integer / 2 &&
                                a.high < std::min(period + divisor.low, largest_exact_integer / 2);
  return is_in_one_period ? ValueRange{a.low - period, a.high - period} : ValueRange{0, divisor.high - 1};
}

// A float becomes the nearest integer of the type toward zero, and NaN becomes 0.
ValueRange truncated(const ValueRange& a, DType type) {
  const ValueRange limits = range_of_type(type);
  const auto end = [&](double value) { return std::clamp(std::trunc(value), limits.low, limits.high); };
  const ValueRange numbers{end(a.low), end(a.high)};
  return a.may_be_nan ? either(numbers, {0, 0}) : numbers;
}

// An integer that leaves its type wraps. A float may be rounded or, in a fused multiply-add, left as it is.
ValueRange fitted_to(DType type, const ValueRange& a) {
  if (is_float(type)) {
    if (std::isinf(a.low) || std::isinf(a.high)) return {a.low, a.high, true};
    const auto rounded = [&](double value) { return float_value(floating(value, type)); };
    const double slack = type == DType::f64 ? std::max(-a.low, a.high) * 0x1p-50 : 0;
    return either({a.low - slack, a.high + slack, a.may_be_nan}, {rounded(a.low), rounded(a.high)});
  }
  const ValueRange limits = range_of_type(type);
  if (a.low < limits.low || a.high > limits.high || a.may_be_nan) return limits;
  return {a.low < -largest_exact_integer ? limits.low : a.low, a.high > largest_exact_integer ? limits.high : a.high};
}

// Of the elements in a box of an array, from this axis inwards.
void include_elements(const Array& table, const std::vector<ValueRange>& box, size_t axis, int64_t position,
                      ValueRange& range) {
  if (axis == box.size()) {
    const Expr number = number_at(table, position);
    const double value = is_float(table.dtype()) ? float_value(number) : static_cast<double>(integer_value(number));
    range = std::isnan(value) ? any_float : either(range, {value, value});
    return;
  }
  for (auto i = static_cast<int64_t>(box[axis].low); i <= static_cast<int64_t>(box[axis].high); ++i) {
    include_elements(table, box, axis + 1, position + (i * table.strides()[axis]), range);
  }
}

}  // namespace

RangeFinder::RangeFinder(const std::vector<Expr>& variables, const std::vector<ValueRange>& ranges, int depth)
    : depth_(depth) {
  for (size_t k = 0; k < ranges.size(); ++k) bind(variables[k], ranges[k]);
}

ValueRange RangeFinder::of(const Expr& e) {
  if (e->op == Op::constant) {
    const double value = is_float(e->type) ? float_value(e) : static_cast<double>(integer_value(e));
    return std::isnan(value) ? any_float : ValueRange{value, value};
  }
  if (const auto known = found_.find(e.shared().get()); known != found_.end()) return known->second;
  if (depth_ >= deepest_range) return range_of_type(e->type);
  ++depth_;
  const ValueRange range = fitted_to(e->type, unrounded(e));
  --depth_;
  return found_[e.shared().get()] = range;
}

ValueRange RangeFinder::unrounded(const Expr& e) {
  const auto operand = [&](size_t k) { return of(e->operands[k]); };
  const auto of_both = [&](auto function) { return at_corners(operand(0), operand(1), function); };
  const auto of_one = [&](auto function) {
    return at_corners(operand(0), {}, [&](double a, double /*unused*/) { return function(a); });
  };
  if (is_comparison(e->op)) return compared(e->op, operand(0), operand(1));
  switch (e->op) {
    case Op::read: return is_true(guard_of(e)) ? of_read(e) : either(of_read(e), {0, 0});
    case Op::add: return of_both(std::plus());
    case Op::sub: return of_both(std::minus());
    case Op::mul: return of_both(std::multiplies());
    case Op::neg: return of_one(std::negate());
    case Op::fma: return at_corners(of_both(std::multiplies()), operand(2), std::plus());
    case Op::logical_and:
    case Op::min: return of_both([](double a, double b) { return std::min(a, b); });
    case Op::logical_or:
    case Op::max: return of_both([](double a, double b) { return std::max(a, b); });
    case Op::logical_not: return of_one([](double a) { return 1 - a; });
    case Op::floor: return of_one([](double a) { return std::floor(a); });
    case Op::ceil: return of_one([](double a) { return std::ceil(a); });
    case Op::round: return of_one([](double a) { return std::nearbyint(a); });
    case Op::abs: {
      const ValueRange ends = of_one([](double a) { return std::abs(a); });
      return operand(0).low < 0 && operand(0).high > 0 ? either(ends, {0, 0}) : ends;
    }
    case Op::div:
      if (operand(1).low <= 0 && operand(1).high >= 0) return any_float;
      return of_both([&](double a, double b) { return is_float(e->type) ? a / b : std::floor(a / b); });
    case Op::mod: return is_float(e->type) ? any_float : remainder_range(operand(0), operand(1));
    case Op::shift_left:
    case Op::shift_right: {
      if (operand(1).low < 0 || operand(1).high >= bits_of(e->type)) return any_float;
      const double direction = e->op == Op::shift_left ? 1 : -1;
      return of_both([&](double a, double count) { return std::floor(a * std::exp2(direction * count)); });
    }
    case Op::bit_and: return operand(1).low >= 0 ? ValueRange{0, operand(1).high} : any_float;
    case Op::select:
      if (operand(0).low == operand(0).high) return operand(operand(0).low == 1 ? 1 : 2);
      return either(operand(1), operand(2));
    case Op::cast:
      if (e->type == DType::boolean) return compared(Op::ne, operand(0), {0, 0});
      return is_float(e->operands[0]->type) && !is_float(e->type) ? truncated(operand(0), e->type) : operand(0);
    case Op::sin:
    case Op::cos: return {-1.001, 1.001, operand(0).may_be_nan};
    default: return any_float;
  }
}

ValueRange RangeFinder::of_read(const Expr& read) {
  const Tensor tensor = tensor_of(read);
  const Formula& formula = tensor->formula;
  const ConstantInterval known = tensor->known[tensor.result()].limits;
  const ValueRange anywhere =
      is_float(tensor.dtype()) ? any_float : ValueRange{static_cast<double>(known.min), static_cast<double>(known.max)};
  if (!formula.is<Formula::Map>() && !formula.is<Formula::Constant>()) return anywhere;

  // A read outside the tensor does not happen, or else fails.
  std::vector<ValueRange> box;
  double elements = 1;
  for (int d = 0; d < tensor.rank(); ++d) {
    const ValueRange index = of(read->operands[d + 1]);
    const auto last = static_cast<double>(tensor.shape()[d].as_int().value_or(INT64_MAX) - 1);
    box.push_back({std::max(index.low, 0.0), std::min(index.high, last)});
    if (box[d].low > box[d].high) return {0, 0};
    elements *= box[d].high - box[d].low + 1;
  }
  if (formula.is<Formula::Map>()) {
    return RangeFinder(as_exprs(formula.axes), box, depth_ + depth_of_a_read).of(formula.values()[tensor.result()]);
  }
  if (elements > largest_searched_table || is_half(tensor.dtype())) return anywhere;
  ValueRange range{HUGE_VAL, -HUGE_VAL};
  include_elements(formula.as<Formula::Constant>()->data, box, 0, 0, range);
  return range;
}

}  // namespace taut::detail
