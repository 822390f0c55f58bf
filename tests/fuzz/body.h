// Random indices, conditions and values for the body of one stage.
#pragma once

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

struct Source {
  Tensor tensor;
  std::string name;
  std::vector<Extent> shape;

  Code operator()(const std::vector<Code>& indices) const {
    return {tensor(exprs_of(indices)), name + "(" + listed(indices) + ")"};
  }
};

// How a stage walks along one axis of the tensor that it mainly reads.
struct Walk {
  enum class Kind : uint8_t {
    // clang-format off
    same, taps, strided, flipped, rolled, upsampled, clamped, padded, gathered,
    window, padded_window, prefix, segment, reduced,  // These have a reduction axis.
    // clang-format on
  };

  Kind kind;
  Extent along;  // The source's.
  int step;
  Code i = 0, k = 0;  // The stage's axis and its reduction axis.

  bool reduces() const { return kind >= Kind::window; }

  // Of the stage's axis.
  Extent extent() const {
    const auto& [n, value] = along;
    switch (kind) {
      case Kind::taps:
      case Kind::window: return {max(n - step, 0), std::max(value - step, 0)};
      case Kind::strided: return {(n + (step - 1)) / step, (value + step - 1) / step};
      case Kind::upsampled: return {n * step, value * step};
      case Kind::padded: return {n + step, value + step};
      default: return along;
    }
  }
};

// The expressions of one stage.
class Body {
 public:
  Body(Choices& choose, const std::vector<Source>& sources) : choose_(choose), sources_(sources) {}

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

  void add_reduce_axis(Walk& walk) {
    using enum Walk::Kind;
    Code begin = 0;
    Code end = walk.along.code;
    if (walk.kind == window || walk.kind == padded_window) end = walk.step + 1;
    if (walk.kind == prefix) choose_.chance(50) ? begin = walk.i : end = walk.i + 1;
    if (walk.kind == segment) end = index_from_data(walk.along) + 1;
    if (walk.kind != prefix && choose_.chance(15)) begin = 1;

    const std::string name = fmt::format("k{}", reduce_axes_.size());
    declarations_ += fmt::format("    Axis {0} = reduce_axis({1}, \"{0}\");\n", name, listed({begin, end}));
    walk.k = {reduce_axes_.emplace_back(reduce_axis(begin.expr, end.expr, name)), name};
    variables_.emplace_back(walk.k, walk.kind == reduced ? walk.along : Extent(-1));
  }
  const std::vector<Axis>& reduce_axes() const { return reduce_axes_; }

  // Reads a source along the walks, and narrows `inside` to where that read is in range.
  Code read_along(const Source& source, const std::vector<Walk>& walks, std::optional<Code>& inside) {
    std::vector<Code> indices;
    for (const Walk& walk : walks) {
      const Code& index = indices.emplace_back(index_along(walk));
      if (walk.kind != Walk::Kind::padded && walk.kind != Walk::Kind::padded_window) continue;
      const Code in_range = 0 <= index && index < walk.along.code;
      inside = inside ? *inside && in_range : in_range;
    }
    return source(indices);
  }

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
    switch (choose_.below(12)) {
      case 1: return a - b;
      case 2: return a * b;
      case 3: return a * 3 + b;
      case 4: return choose_.among({min(a, b), max(a, b)});
      case 5: return choose_.among({a / (is_float(type) ? abs(b) : b), a % b});
      case 6: return is_float(type) ? choose_.among({floor(a), round(a), sqrt(abs(a))}) + b : abs(a) - b;
      case 7: return select(a < b, b - a, a);
      case 8:
      case 9: return select(any_condition(), a, b);
      default: return a + b;
    }
  }

 private:
  Code index_along(const Walk& walk) {
    const Code& n = walk.along.code;
    switch (walk.kind) {
      case Walk::Kind::same: return walk.i;
      case Walk::Kind::taps: return walk.i + choose_.between(0, walk.step);
      case Walk::Kind::strided: return walk.i * walk.step;
      case Walk::Kind::flipped: return choose_.chance(30) ? walk.i : n - 1 - walk.i;
      case Walk::Kind::rolled: return (walk.i + choose_.between(1, 7)) % n;
      case Walk::Kind::upsampled: return walk.i / walk.step;
      case Walk::Kind::clamped: return clamp(walk.i + choose_.between(-2, 2), 0, n - 1);
      case Walk::Kind::padded: return walk.i - choose_.between(0, walk.step);
      case Walk::Kind::gathered: return index_from_data(walk.along);
      case Walk::Kind::window: return walk.i + walk.k;
      case Walk::Kind::padded_window: return walk.i + walk.k - 1;
      default: return walk.k;
    }
  }

  Code affine() {
    if (variables_.empty()) return cast(DType::i64, choose_.below(4));
    Code sum = choose_.among(variables_).first;
    if (choose_.chance(40)) sum = sum * choose_.among({2, 3, 4, -1});
    if (choose_.chance(40)) sum = sum + choose_.among(variables_).first;
    if (choose_.chance(30)) sum = sum + choose_.between(-3, 5);
    if (choose_.chance(15)) sum = sum / choose_.between(2, 4);
    return sum;
  }

  Code any_read() {
    const Source& source = sources_[sources_.size() - 1 - choose_.below(sources_.size())];
    std::vector<Code> indices(source.shape.size());
    std::ranges::transform(source.shape, indices.begin(), [&](const Extent& extent) { return any_index(extent); });
    return source(indices);
  }

  // Now and then it is out of range.
  Code index_from_data(const Extent& extent) {
    const Code data = any_read();
    const Code index = cast(DType::i64, data);
    if (choose_.chance(4)) return is_integer(data.expr.dtype()) ? cast(DType::i64, data / 16) : index;
    return choose_.chance(25) ? clamp(index, 0, extent.code - 1) : index % extent.code;
  }

  Choices& choose_;
  const std::vector<Source>& sources_;
  std::vector<std::pair<Code, Extent>> variables_;
  std::vector<Axis> reduce_axes_;
  std::string parameters_, declarations_;
};

}  // namespace taut::fuzz
