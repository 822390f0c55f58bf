#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)
namespace taut {

/// The type of an element or a scalar expression. Exported kernels hold these numbers, so a new type goes last.
enum class DType : uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

namespace detail {

enum class TypeClass : uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct TypeTraits {
  std::string_view name;
  TypeClass kind;
  int bytes;
  int exponent_bits;  // Of a float. The other bits are its sign and its fraction.
};

// The one table of what each type is.
constexpr TypeTraits type_traits(DType type) {
  switch (type) {
    case DType::boolean: return {"boolean", TypeClass::boolean, 1, 0};
    case DType::i8: return {"i8", TypeClass::signed_integer, 1, 0};
    case DType::i16: return {"i16", TypeClass::signed_integer, 2, 0};
    case DType::i32: return {"i32", TypeClass::signed_integer, 4, 0};
    case DType::i64: return {"i64", TypeClass::signed_integer, 8, 0};
    case DType::u8: return {"u8", TypeClass::unsigned_integer, 1, 0};
    case DType::u16: return {"u16", TypeClass::unsigned_integer, 2, 0};
    case DType::u32: return {"u32", TypeClass::unsigned_integer, 4, 0};
    case DType::u64: return {"u64", TypeClass::unsigned_integer, 8, 0};
    case DType::f16: return {"f16", TypeClass::floating, 2, 5};
    case DType::bf16: return {"bf16", TypeClass::floating, 2, 8};
    case DType::f32: return {"f32", TypeClass::floating, 4, 8};
    case DType::f64: return {"f64", TypeClass::floating, 8, 11};
  }
  return {};
}

}  // namespace detail

/// The kind of a type. A boolean is none of these.
constexpr bool is_float(DType type) { return detail::type_traits(type).kind == detail::TypeClass::floating; }
constexpr bool is_unsigned(DType type) { return detail::type_traits(type).kind == detail::TypeClass::unsigned_integer; }
constexpr bool is_integer(DType type) {
  return is_unsigned(type) || detail::type_traits(type).kind == detail::TypeClass::signed_integer;
}

/// The bytes that one element takes in memory.
int byte_size(DType type);

/// Prints its name, such as "f32".
std::ostream& operator<<(std::ostream& out, DType type);

/// The DType of a C++ number type.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
  using enum DType;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? i8 : u8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? i16 : u16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? i32 : u32;
  return std::is_signed_v<T> ? i64 : u64;
}

}  // namespace taut
#pragma GCC visibility pop
