// Random numbers without a state. Draw n of a seed is output n of the generator SplitMix64, which needs none of the
// draws before it:
//
//   random_uniform({3, 4}, seed)(i, j)    is the top 24 bits of    scrambled(scrambled(seed) + (4 i + j + 1) * step)
#include <taut/ops_math.h>

#include <cmath>
#include <numbers>

#include "te/ops/call.h"

namespace taut::op {
namespace {

// A permutation of the u64 in which each bit of the result depends on every bit of x.
Expr scrambled(Expr x) {
  x = (x ^ (x >> 30)) * uint64_t{0xbf58476d1ce4e5b9};
  x = (x ^ (x >> 27)) * uint64_t{0x94d049bb133111eb};
  return x ^ (x >> 31);
}

// One call of a random operator.
class Draws : public Call {
 public:
  Draws(std::string_view name, const Shape& shape, const Input& seed, DType type, Location where)
      : Call(name, {}, where), seed_(add_input(seed_as_u64(seed), DType::u64)), shape_(integers(shape)), type_(type) {
    expect(Kind::integers, seed_);
    if (seed_.rank() != 0) refuse("the seed is no scalar", "use op::reshape");
    if (!is_float(type)) refuse(fmt::format("{} is no float type", type), "draw f32, and convert it with op::cast");
  }

  // Draw n, with as many digits as the type holds, so that it is never rounded up to 1. It has the working type.
  Expr uniform(const Expr& n, DType type) const {
    constexpr uint64_t step = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio.
    const Expr bits = scrambled(scrambled(taut::cast(DType::u64, seed_())) + (taut::cast(DType::u64, n + 1) * step));
    const int digits = (8 * byte_size(type)) - detail::type_traits(type).exponent_bits;
    const Expr whole = taut::cast(digits < 32 ? DType::i32 : DType::i64, bits >> (64 - digits));
    return taut::cast(working_type(type), whole) * std::ldexp(1.0, -digits);
  }

  // The operator, from the value at each row-major position.
  Tensor define(const std::function<Expr(const Expr& position)>& value) const {
    return Call::define({{"shape", shape_}, {"dtype", type_}}, shape_, [&](const Tuple& i) {
      Expr position = integer(0);
      for (size_t d = 0; d < i.size(); ++d) position = (position * shape_[d]) + i[d];
      return taut::cast(type_, value(position));
    });
  }

 private:
  // A negative number is as good a seed as any other.
  static Input seed_as_u64(const Input& seed) {
    return seed.scalar.defined() && is_integer(seed.scalar.dtype()) ? taut::cast(DType::u64, seed.scalar) : seed;
  }

  Tensor seed_;
  Tuple shape_;
  DType type_;
};

}  // namespace

Tensor random_uniform(const Shape& shape, const Input& seed, DType type, Location where) {
  const Draws draws("random_uniform", shape, seed, type, where);
  return draws.define([&](const Expr& position) { return draws.uniform(position, type); });
}

// By the transform of Box and Muller.
Tensor random_normal(const Shape& shape, const Input& seed, DType type, Location where) {
  const Draws draws("random_normal", shape, seed, type, where);
  return draws.define([&](const Expr& position) {
    const Expr radius = taut::sqrt(-2 * taut::log(1 - draws.uniform(2 * position, working_type(type))));
    return radius * taut::cos(2 * std::numbers::pi * draws.uniform((2 * position) + 1, working_type(type)));
  });
}

}  // namespace taut::op
