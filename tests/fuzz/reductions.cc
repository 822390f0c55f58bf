#include "tests/fuzz/reductions.h"

#include "runtime/exhaustive.h"

namespace taut::fuzz {
namespace {

std::string names_of(const std::vector<Axis>& axes) {
  std::vector<Code> codes;
  for (const Axis& axis : axes) codes.emplace_back(axis, axis.name());
  return listed(codes);
}

std::string_view name_of(Algebra algebra) {
  switch (algebra) {
    case Algebra::sequential: return "sequential";
    case Algebra::associative: return "associative";
    case Algebra::commutative: return "commutative";
  }
  detail::unreachable();
}

Code declared_reducer(Algebra algebra, const Code& identity, Code (*combine)(const Code&, const Code&),
                      const Code& value, const std::vector<Axis>& axes, const std::optional<Code>& where) {
  const Reducer reducer(identity.expr, [=](Expr a, Expr b) { return combine({a, "a"}, {b, "b"}).expr; }, algebra);
  return {reduce(reducer, value.expr, axes, {.where = where ? where->expr : Expr()}),
          fmt::format("reduce(Reducer({}, [](Expr a, Expr b) {{ return {}; }}, Algebra::{}), {}, {{{}}}{})",
                      identity.text, combine({value.expr, "a"}, {value.expr, "b"}).text, name_of(algebra), value.text,
                      names_of(axes), where_option(where))};
}

// Composes the maps x -> scale * x + offset, which is associative and shows any change of order.
Reducer composer() {
  return Reducer::of_tuples(
      {1, 0}, [](const Tuple& a, const Tuple& b) { return Tuple{a[0] * b[0], a[1] * b[0] + b[1]}; },
      Algebra::associative);
}
constexpr std::string_view composer_text =
    "Reducer::of_tuples({1, 0}, [](const Tuple& a, const Tuple& b) { return Tuple{a[0] * b[0], a[1] * b[0] + b[1]}; }, "
    "Algebra::associative)";

std::vector<Code> linear_map(const Code& value) {
  const Code offset = cast(DType::i32, value);
  return {offset * 2 + 1, offset};
}

Results composition(const Code& value, const std::vector<Axis>& axes) {
  const std::vector<Code> map = linear_map(value);
  return {reduce_tuple(composer(), exprs_of(map), axes),
          fmt::format("reduce_tuple({}, {{{}}}, {{{}}})", composer_text, listed(map), names_of(axes))};
}

}  // namespace

ScanReducer any_scan_reducer(Choices& choose, DType type) {
  const auto tuple_of = [](const std::vector<Code>& codes) {
    return Results(exprs_of(codes), "Tuple{" + listed(codes) + "}");
  };
  const auto scalar = [&](Algebra algebra, const Code& identity, Code (*combine)(const Code&, const Code&),
                          const std::function<Code(const Code&)>& value) {
    return ScanReducer{Reducer(
                           identity.expr, [=](Expr a, Expr b) { return combine({a, "a"}, {b, "b"}).expr; }, algebra),
                       fmt::format("Reducer({}, [](Expr a, Expr b) {{ return {}; }}, Algebra::{})", identity.text,
                                   combine({identity.expr, "a"}, {identity.expr, "b"}).text, name_of(algebra)),
                       1, [=](const Code& x) { return tuple_of({value(x)}); }};
  };
  const DType number = type == DType::boolean ? DType::u8 : type;
  const auto as_number = [=](const Code& x) { return cast(number, x); };
  // Sums of small integers are exact in any order.
  const auto as_addend = [=](const Code& x) {
    return is_float(type) ? clamp(floor(cast(DType::f32, x)), -64, 64) : as_number(x);
  };
  switch (choose.below(5)) {
    case 1:
      return scalar(
          Algebra::sequential, cast(number, 1), [](const Code& a, const Code& b) { return b - a * 2; }, as_number);
    case 2:
      return scalar(
          Algebra::associative, cast(number, 0), [](const Code& a, const Code& b) { return select(b != 0, b, a); },
          as_number);
    case 3: return {composer(), std::string(composer_text), 2, [=](const Code& x) { return tuple_of(linear_map(x)); }};
    default: return scalar(Algebra::commutative, 0, [](const Code& a, const Code& b) { return a + b; }, as_addend);
  }
}

Results any_reduction(Choices& choose, Code value, const std::vector<Axis>& axes, const std::optional<Code>& where) {
  if (value.expr.dtype() == DType::boolean) value = cast(DType::u8, value);
  const DType type = value.expr.dtype();
  const auto builtin = [&](std::string_view name, decltype(&sum) function, const Code& operand) -> Code {
    return {function(operand.expr, axes, {.where = where ? where->expr : Expr()}),
            fmt::format("{}({}, {{{}}}{})", name, operand.text, names_of(axes), where_option(where))};
  };
  // Sums of small integers are exact in any order.
  const Code addend = is_float(type) ? clamp(floor(value), -64, 64) : value;
  // Each declared reducer has its algebra and no more, so a schedule that assumes more gives another value.
  switch (choose.below(11)) {
    case 1: return builtin("reduce_max", reduce_max, value);
    case 2: return builtin("reduce_min", reduce_min, value);
    case 3:
      return declared_reducer(
          Algebra::sequential, cast(type, 1), [](const Code& a, const Code& b) { return b - a * 2; }, value, axes,
          where);
    case 4:
      return declared_reducer(
          Algebra::associative, cast(type, 0), [](const Code& a, const Code& b) { return select(b != 0, b, a); }, value,
          axes, where);
    case 5:
      return declared_reducer(
          Algebra::commutative, cast(DType::u32, 0), [](const Code& a, const Code& b) { return a * b + a + b; },
          cast(DType::u32, value) * 2, axes, where);
    case 6: return composition(where ? select(*where, value, 0) : value, axes);
    case 7: return builtin("sum", sum, addend * addend);
    case 8: {  // A dot product of bytes.
      const Code bytes = cast(DType::u8, value);
      return builtin("sum", sum, cast(DType::i32, widening_mul(bytes, cast(DType::i8, bytes ^ 0x5a))));
    }
    case 9: {  // And one of bf16, whose products are small integers too.
      const Code factor = cast(DType::bf16, cast(DType::u8, value) & 15);
      return builtin("sum", sum, relaxed_mul(factor, factor - 3));
    }
    default: return builtin("sum", sum, addend);
  }
}

}  // namespace taut::fuzz
