#pragma once

#include <cstdint>
#include <iosfwd>
#include <type_traits>

#pragma GCC visibility push(default)
namespace taut {

/// The type of an element or a scalar expression.
enum class DType : uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

/// The kind of a type. A boolean is none of these.
constexpr bool is_float(DType type) { return type >= DType::f16; }
constexpr bool is_integer(DType type) { return type >= DType::i8 && type <= DType::u64; }
constexpr bool is_unsigned(DType type) { return type >= DType::u8 && type <= DType::u64; }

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
