// Scalar expressions. docs/semantics.md says what each one means.
#pragma once

#include <taut/dtype.h>
#include <taut/error.h>
#include <taut/handle.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// An immutable scalar expression. `==` builds an Expr; compare two of them with `same_as`.
class Expr : public detail::Handle<const detail::Node> {
 public:
  using Handle::Handle;

  /// A number, which takes the type of the first typed operand that it meets.
  template <std::integral T>
  Expr(T number) : Expr(dtype_of<T>(), static_cast<int64_t>(number)) {}
  template <std::floating_point T>
  Expr(T number)
      : Expr(sizeof(T) == 4 ? DType::f32 : DType::f64, std::bit_cast<int64_t>(static_cast<double>(number))) {}

  /// Of a C++ number that has met no typed operand, its C++ type.
  DType dtype() const;
  /// The value of an integer constant.
  std::optional<int64_t> as_int() const;

 private:
  Expr(DType type, int64_t bits);
};

/// Prints like C++.
std::ostream& operator<<(std::ostream& out, const Expr& expr);

/// A loop: an axis of a tensor, a reduction axis, or what a split or a fuse made of them.
class Axis {
 public:
  using is_taut_handle = void;

  Axis() = default;
  explicit Axis(std::shared_ptr<const detail::Node> variable) : variable_(std::move(variable)) {}

  /// As loops and errors print it.
  const std::string& name() const;
  /// The loop's variable, an i64.
  operator const Expr&() const { return variable_; }

  /// As on any other handle.
  bool defined() const { return variable_.defined(); }
  bool same_as(const Axis& other) const { return variable_.same_as(other.variable_); }
  size_t hash() const { return variable_.hash(); }

 private:
  Expr variable_;
};

/// A parameter that takes an Expr, an Axis or a number, and notes the caller's line.
struct Operand {
  template <std::convertible_to<Expr> T>
  Operand(const T& value, Location where = Location::current()) : expr(Expr(value)), where(where) {}

  Expr expr;
  Location where;
};

/// A parameter that takes any string. Left out, Taut chooses a name.
struct Name {
  Name() = default;
  template <class T>
    requires std::convertible_to<const T&, std::string_view>
  Name(const T& name) : text(std::string_view(name)) {}

  std::string text;
};

/// A parameter that takes extents: a brace list, or a vector of Expr or int64_t.
struct Shape {
  Shape() = default;
  Shape(std::initializer_list<Expr> extents) : extents(extents) {}
  Shape(std::vector<Expr> extents) : extents(std::move(extents)) {}
  Shape(const std::vector<int64_t>& extents) : extents(extents.begin(), extents.end()) {}

  std::vector<Expr> extents;
};

/// A size that is known at call time. It must stand alone as an extent of some argument.
Expr size_var(const Name& name = {});

/// Arithmetic. Integers wrap; `/` and `%` round toward minus infinity, and give 0 for a zero divisor.
Expr operator+(const Operand& a, const Operand& b);
Expr operator-(const Operand& a, const Operand& b);
Expr operator*(const Operand& a, const Operand& b);
Expr operator/(const Operand& a, const Operand& b);
Expr operator%(const Operand& a, const Operand& b);
Expr operator-(const Operand& a);
Expr abs(const Operand& a);

/// Arithmetic on integers in the narrowest type that holds every result: a u8 times an i8 is an i16.
Expr widening_add(const Operand& a, const Operand& b);
Expr widening_sub(const Operand& a, const Operand& b);
Expr widening_mul(const Operand& a, const Operand& b);

/// The product of two bf16 or two f16, as an f32. A sum of these may use a CPU's bf16 dot products or a GPU's tensor
/// cores, which may take denormals for zero and round in another way.
Expr relaxed_mul(const Operand& a, const Operand& b);

/// The nearest value of the integer type, where a plain cast or sum would wrap.
Expr saturating_cast(DType type, const Operand& value);
Expr saturating_add(const Operand& a, const Operand& b);
Expr saturating_sub(const Operand& a, const Operand& b);

/// The bits of integers. On booleans these are `&&`, `||`, `!=` and `!`.
Expr operator&(const Operand& a, const Operand& b);
Expr operator|(const Operand& a, const Operand& b);
Expr operator^(const Operand& a, const Operand& b);
Expr operator~(const Operand& a);

/// The result has the value's type, and `>>` keeps its sign. A count that is negative, or as large as the type's width,
/// shifts every bit out.
Expr operator<<(const Operand& value, const Operand& count);
Expr operator>>(const Operand& value, const Operand& count);

/// The number of bits that are set in an integer, in its type.
Expr popcount(const Operand& value);

/// The same bits as another type of the same width.
Expr bitcast(DType type, const Operand& value);

/// Comparisons.
Expr operator==(const Operand& a, const Operand& b);
Expr operator!=(const Operand& a, const Operand& b);
Expr operator<(const Operand& a, const Operand& b);
Expr operator<=(const Operand& a, const Operand& b);
Expr operator>(const Operand& a, const Operand& b);
Expr operator>=(const Operand& a, const Operand& b);

/// Logic and choice. The side that is not taken reads nothing.
Expr operator&&(const Operand& a, const Operand& b);
Expr operator||(const Operand& a, const Operand& b);
Expr operator!(const Operand& a);
Expr select(const Operand& condition, const Operand& if_true, const Operand& if_false);

/// These pass NaN on. The overloads for Expr and Axis win over those of `using namespace std`.
Expr min(const Operand& a, const Operand& b);
Expr min(const Expr& a, const Expr& b, Location where = Location::current());
Expr min(const Axis& a, const Axis& b, Location where = Location::current());
Expr max(const Operand& a, const Operand& b);
Expr max(const Expr& a, const Expr& b, Location where = Location::current());
Expr max(const Axis& a, const Axis& b, Location where = Location::current());
Expr clamp(const Operand& value, const Operand& low, const Operand& high);
Expr clamp(const Expr& value, const Expr& low, const Expr& high, Location where = Location::current());
Expr clamp(const Axis& value, const Axis& low, const Axis& high, Location where = Location::current());

namespace detail {
template <class... T>
concept MixedOperands = (std::convertible_to<T, Expr> && ...) && !(std::is_arithmetic_v<T> && ...);
}

/// Any mix of Expr, Axis and numbers, for which the overloads above would be ambiguous.
template <class A, class B>
  requires detail::MixedOperands<A, B>
Expr min(const A& a, const B& b, Location where = Location::current()) {
  return min(Expr(a), Expr(b), where);
}
template <class A, class B>
  requires detail::MixedOperands<A, B>
Expr max(const A& a, const B& b, Location where = Location::current()) {
  return max(Expr(a), Expr(b), where);
}
template <class A, class B, class C>
  requires detail::MixedOperands<A, B, C>
Expr clamp(const A& value, const B& low, const C& high, Location where = Location::current()) {
  return clamp(Expr(value), Expr(low), Expr(high), where);
}

/// Integers wrap. A float becomes an integer by truncating and saturating, and NaN gives 0.
Expr cast(DType type, const Operand& value);

/// Functions of floats. `round` takes ties to even.
Expr exp(const Operand& x);
Expr log(const Operand& x);
Expr tanh(const Operand& x);
Expr erf(const Operand& x);
Expr sigmoid(const Operand& x);
Expr sqrt(const Operand& x);
Expr sin(const Operand& x);
Expr cos(const Operand& x);
Expr pow(const Operand& base, const Operand& exponent);
Expr floor(const Operand& x);
Expr ceil(const Operand& x);
Expr round(const Operand& x);

/// The least and the greatest value of a type: the infinities, for floats.
Expr lowest(DType type);
Expr highest(DType type);

/// `value` where `condition` holds. Elsewhere the kernel throws an Error with `message`, in which each
/// `{}` stands for the next of the integer `details`; `{{` and `}}` stand for braces.
Expr require(const Operand& condition, const Operand& value, std::string_view message,
             const std::vector<Expr>& details = {});

/// Calls an `extern "C"` function of this process, once for each element computed, in any order.
Expr call_extern(DType result, std::string_view function, const std::vector<Expr>& arguments,
                 Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
