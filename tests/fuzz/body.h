// Random indices, conditions and values for the body of one stage.
#pragma once

#include "runtime/exhaustive.h"
#include "tests/fuzz/code.h"
#include "tests/fuzz/program.h"

namespace taut::fuzz {

// An extent, and its value in the run.
struct Extent {
  Code code;
  int value;

  Extent(int constant) : code(constant), value(constant) {}
  Extent(Code code, int value) : code(code.expr.as_int() ? value : std::move(code)), value(value) {}
};

// A tensor that later stages may read.
struct Source {
  Tensor tensor;
  std::string name;
  std::vector<Extent> shape;

  Code operator()(const std::vector<Code>& indices) const {
    return {tensor(exprs_of(indices)), name + "(" + listed(indices) + ")"};
  }
  Code padded_at(const std::vector<Code>& indices, op::PadMode mode) const {
    return {
        op::padded_at(tensor, exprs_of(indices), {mode}),
        fmt::format("op::padded_at({}, {{{}}}, {{op::PadMode({})}})", name, listed(indices), static_cast<int>(mode))};
  }
};

// How a stage reads along one axis of its main source. Here i is the stage's axis, k its reduction axis, and n the
// source's extent.
struct Access {
  enum class Kind : uint8_t {
    same,           // a(i)
    taps,           // a(i) + a(i + 2)
    strided,        // a(2 * i)
    flipped,        // a(n - 1 - i)
    rolled,         // a((i + 3) % n)
    upsampled,      // a(i / 2)
    clamped,        // a(clamp(i - 1, 0, n - 1))
    padded,         // a(i - 1), where that lies inside
    gathered,       // a(b(i) % n)
    window,         // a(i + k) for k in 0..3
    padded_window,  // a(i + k - 1) for k in 0..3, where that lies inside
    prefix,         // a(k) for k in 0..i + 1
    segment,        // a(k) for k in 0..b(i) % n + 1
    reduced,        // a(k) for k in 0..n, and the stage has no axis i
  };
  static constexpr std::array pointwise_kinds{Kind::same,    Kind::taps,   Kind::strided,
                                              Kind::flipped, Kind::rolled, Kind::upsampled,
                                              Kind::clamped, Kind::padded, Kind::gathered};
  static constexpr std::array reducing_kinds{Kind::window, Kind::padded_window, Kind::prefix, Kind::segment,
                                             Kind::reduced};

  Kind kind;
  Extent along;  // The source's.
  int step;
  Code i = 0, k = 0;  // The stage's axis and its reduction axis.

  bool reduces() const { return std::ranges::count(reducing_kinds, kind) > 0; }

  // Of the stage's axis.
  Extent extent() const {
    const auto& [n, value] = along;
    switch (kind) {
      case Kind::taps:
      case Kind::window: return {max(n - step, 0), std::max(value - step, 0)};
      case Kind::strided: return {(n + (step - 1)) / step, (value + step - 1) / step};
      case Kind::upsampled: return {n * step, value * step};
      case Kind::padded: return {n + step, value + step};
      case Kind::same:
      case Kind::flipped:
      case Kind::rolled:
      case Kind::clamped:
      case Kind::gathered:
      case Kind::padded_window:
      case Kind::prefix:
      case Kind::segment:
      case Kind::reduced: return along;
    }
    detail::unreachable();
  }
};

// The expressions of one stage.
class Body {
 public:
  using Variables = std::vector<std::pair<Code, Extent>>;

  // `rounds` are those of the recurrences around the stage.
  Body(Choices& choose, const std::vector<Source>& sources, Variables rounds)
      : choose_(choose), sources_(sources), variables_(std::move(rounds)) {}

  Code add_axis(const Expr& axis, const Extent& extent) {
    const Code code(axis, fmt::format("i{}", variables_.size()));
    parameters_ += (parameters_.empty() ? "Expr " : ", Expr ") + code.text;
    variables_.emplace_back(code, extent);
    return code;
  }

  // The C++ of a lambda that gives this result.
  std::string lambda(const std::string& result) const {
    return fmt::format("[&]({}) {{\n{}    return {};\n  }}", parameters_, declarations_, result);
  }

  void add_reduce_axis(Access& access) {
    using enum Access::Kind;
    Code begin = 0;
    Code end = access.along.code;
    if (access.kind == window || access.kind == padded_window) end = access.step + 1;
    if (access.kind == prefix) choose_.chance(50) ? begin = access.i : end = access.i + 1;
    if (access.kind == segment) end = index_from_data(access.along, /*ends_a_loop=*/true) + 1;
    has_range_from_data_ |= access.kind == segment;
    if (access.kind != prefix && choose_.chance(15)) begin = 1;

    const std::string name = fmt::format("k{}", reduce_axes_.size());
    declarations_ += fmt::format("    Axis {0} = reduce_axis({1}, \"{0}\");\n", name, listed({begin, end}));
    access.k = {reduce_axes_.emplace_back(reduce_axis(begin.expr, end.expr, name)), name};
    variables_.emplace_back(access.k, access.kind == reduced ? access.along : Extent(-1));
  }
  const std::vector<Axis>& reduce_axes() const { return reduce_axes_; }

  // Reads a source along the accesses, and narrows `inside` to where that read is in range.
  Code read_along(const Source& source, const std::vector<Access>& accesses, std::optional<Code>& inside) {
    std::vector<Code> indices;
    for (const Access& access : accesses) {
      const Code& index = indices.emplace_back(index_along(access));
      if (access.kind != Access::Kind::padded && access.kind != Access::Kind::padded_window) continue;
      const Code in_range = 0 <= index && index < access.along.code;
      inside = inside ? *inside && in_range : in_range;
    }
    return source(indices);
  }

  // An index that lies in the extent, unless it comes from data.
  Code any_index(const Extent& extent) {
    for (const auto& [variable, range] : variables_) {
      if (range.code.text == extent.code.text && !choose_.chance(40)) return variable;
    }
    if (choose_.chance(10)) return index_from_data(extent);
    const Code index = affine();
    return choose_.chance(50) ? clamp(index, 0, extent.code - 1) : index % extent.code;
  }

  Code any_value(DType type) {
    switch (choose_.below(6)) {
      case 0: return cast(type, choose_.between(1, 9));
      case 1: return cast(type, affine());
      case 2: return mix(cast(type, any_read()), any_value(type));
      default: return cast(type, any_read());
    }
  }

  Code any_condition() {
    const int kind = choose_.below(6);
    const Code a = kind < 4 ? affine() : any_read();
    if (kind == 0) return a < choose_.between(1, 9);
    if (kind == 1) return a <= affine();
    if (kind == 2) return a % choose_.between(2, 4) == 0;
    if (kind == 3) return choose_.chance(50) ? 2 <= a && any_condition() : a == 1 || any_condition();
    return a.expr.dtype() == DType::boolean ? a : a < choose_.between(0, 60);
  }

  // Some function of two values of one type.
  Code mix(const Code& a, const Code& b) {
    const DType type = a.expr.dtype();
    if (type == DType::boolean) return choose_.among({a != b, a && b, a || !b});
    switch (choose_.below(17)) {
      case 14: return is_float(type) ? through_bits(a) + b : any_bit_operation(a, b);
      case 15: return is_float(type) ? a - b : any_saturating_operation(a, b);
      case 16: return has_range_from_data_ || choose_.chance(50) ? a - b : a + cast(type, any_inner_reduction());
      case 1: return a - b;
      case 2: return a * b;
      case 3: return a * (is_float(type) ? real(0.3) : 3) + b;  // The product is rounded, unless it fuses.
      case 4: return choose_.among({min(a, b), max(a, b)});
      case 5: return choose_.among({a / (is_float(type) ? abs(b) : b), a % b});
      case 6:
      case 10: return is_float(type) ? any_float_function(a, b) + b : choose_.among({abs(a), -a}) - b;
      case 11: return any_effect(a) + b;
      case 7: return select(a < b, b - a, a);
      case 8:
      case 9: return select(any_condition(), a, b);
      default: return a + b;
    }
  }

 private:
  // No result may tell -0 from +0, because min and max may give either. So the base of pow is never negative.
  Code any_float_function(const Code& a, const Code& b) {
    if (!choose_.chance(40)) return choose_.among({floor(a), ceil(a), round(a), sqrt(abs(a)), -a});
    return choose_.among({exp(a), log(abs(a)), tanh(a), erf(a), sigmoid(a), sin(a), cos(a), pow(abs(a), b)});
  }

  Code any_bit_operation(const Code& a, const Code& b) {
    const Code count =
        choose_.chance(50) ? Code(choose_.among({1, 3, 7, 0, 8, 31, 64, -1})) : choose_.among({b % 9, b, affine()});
    return choose_.among({a & b, a | b, a ^ b, ~a + b, a << count, a >> count, popcount(a) + b, (a & 15) + b});
  }

  Code any_saturating_operation(const Code& a, const Code& b) {
    const DType type = a.expr.dtype();
    if (byte_size(type) == 8 || choose_.chance(50)) return choose_.among({saturating_add(a, b), saturating_sub(a, b)});
    return saturating_cast(type, choose_.among({widening_mul(a, b), widening_add(a, b), widening_sub(a, b)}));
  }

  // Flips a bit of a float's fraction. The bits of a NaN are not specified, and nor is the sign of a zero.
  static Code through_bits(const Code& a) {
    const DType type = a.expr.dtype();
    const int bytes = byte_size(type);
    const Code bits = bitcast(bytes == 2 ? DType::u16 : bytes == 4 ? DType::i32 : DType::u64, a);
    return select(0 < abs(a) && abs(a) < 1000, bitcast(type, bits ^ 4), a);
  }

  // A short reduction inside an expression. Its range and its value may use any of the variables so far.
  Code any_inner_reduction() {
    const std::string name = fmt::format("r{}", inner_reductions_++);
    const Code end = choose_.chance(70) ? Code(choose_.between(0, 4)) : affine() % 4;
    declarations_ += fmt::format("    Axis {0} = reduce_axis({1}, \"{0}\");\n", name, end.text);
    const Axis axis = reduce_axis(end.expr, name);
    const Variables outside = variables_;
    has_range_from_data_ |= end.expr->has_data;
    variables_.emplace_back(Code(axis, name), -1);
    const Code value = cast(DType::i32, any_value(DType::i16));
    variables_ = outside;
    return {sum(value.expr, {axis}), fmt::format("sum({}, {{{}}})", value.text, name)};
  }

  // Passes a value through a call, or through a check that now and then fails.
  Code any_effect(const Code& a) {
    if (choose_.chance(50)) return cast(a.expr.dtype(), call_labs(cast(DType::i64, cast(DType::i32, a))));
    const Code checked = choose_.chance(50) ? affine() : a;
    return require(checked != choose_.between(0, 100), a);
  }

  Code index_along(const Access& access) {
    const Code& n = access.along.code;
    switch (access.kind) {
      case Access::Kind::same: return access.i;
      case Access::Kind::taps: return access.i + choose_.between(0, access.step);
      case Access::Kind::strided: return access.i * access.step;
      case Access::Kind::flipped: return choose_.chance(30) ? access.i : n - 1 - access.i;
      case Access::Kind::rolled: return (access.i + choose_.between(1, 7)) % n;
      case Access::Kind::upsampled: return access.i / access.step;
      case Access::Kind::clamped: return clamp(access.i + choose_.between(-2, 2), 0, n - 1);
      case Access::Kind::padded: return access.i - choose_.between(0, access.step);
      case Access::Kind::gathered: return index_from_data(access.along);
      case Access::Kind::window: return access.i + access.k;
      case Access::Kind::padded_window: return access.i + access.k - 1;
      case Access::Kind::prefix:
      case Access::Kind::segment:
      case Access::Kind::reduced: return access.k;
    }
    detail::unreachable();
  }

  Code affine() {
    if (variables_.empty()) return cast(DType::i64, choose_.below(4));
    Code sum = choose_.among(variables_).first;
    if (choose_.chance(40)) sum = sum * choose_.among({2, 3, 4, -1});
    if (choose_.chance(40)) sum = sum + choose_.among(variables_).first;
    if (choose_.chance(30)) sum = sum + choose_.between(-3, 5);
    if (choose_.chance(15)) sum = sum / choose_.between(2, 4);
    if (choose_.chance(1)) sum = choose_.among({sum >> 1, sum & 3, sum ^ 1, sum | 2, sum & 6, 1 << (sum % 3)});
    return sum;
  }

  Code any_read() {
    const Source& source = sources_[sources_.size() - 1 - choose_.below(sources_.size())];
    std::vector<Code> indices(source.shape.size());
    if (choose_.chance(6) && std::ranges::count(source.shape, 0, &Extent::value) == 0) {
      std::ranges::generate(indices, [&] { return affine(); });
      return source.padded_at(indices, static_cast<op::PadMode>(choose_.below(4)));
    }
    std::ranges::transform(source.shape, indices.begin(), [&](const Extent& extent) { return any_index(extent); });
    return source(indices);
  }

  // Now and then it is out of range, but never so far that a loop up to it would take minutes.
  Code index_from_data(const Extent& extent, bool ends_a_loop = false) {
    const Code data = any_read();
    const Code index = cast(DType::i64, data);
    if (choose_.chance(4)) {
      if (ends_a_loop && byte_size(data.expr.dtype()) > 2) return index % 100;
      return is_integer(data.expr.dtype()) ? cast(DType::i64, data / 16) : index;
    }
    return choose_.chance(25) ? clamp(index, 0, extent.code - 1) : index % extent.code;
  }

  Choices& choose_;
  const std::vector<Source>& sources_;
  Variables variables_;
  std::vector<Axis> reduce_axes_;
  std::string parameters_, declarations_;
  int inner_reductions_ = 0;
  bool has_range_from_data_ = false;  // Then its axis could not be one of an inner reduction's stage.
};

}  // namespace taut::fuzz
