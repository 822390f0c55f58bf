// Sums of products of 8- and 16-bit integers, which CPUs add up two or four at a time.
//
// A product is known by the ranges of its factors, and not by its spelling. With a of u8 and b of i8, these all count:
//
//   i32(a) * i32(b)        i32(i16(a) * i16(b))        (i32(a) - 128) * (i32(b) % 16)
//
// So do the products of bf16 that `relaxed_mul` has marked.
#pragma once

#include <taut/target.h>

#include <optional>
#include <vector>

#include "lower/ir.h"
#include "te/arith/constant_interval.h"

namespace taut::detail {

struct NarrowFactor {
  Expr value;  // Of any integer type, or bf16.
  ConstantInterval range;

  bool fits(DType type) const { return range.within(bounds_of_type(type)); }
  bool is_byte() const { return fits(DType::u8) || fits(DType::i8); }
};

// A term that equals x * y. Each factor depends on data, and fits i16 or is a bf16. If only one may be negative, it is
// y.
struct NarrowProduct {
  Expr term;
  NarrowFactor x, y;

  bool is_of_bytes() const { return x.is_byte() && y.is_byte(); }
};

// The terms of a sum of 32- or 64-bit integers. Where it has 64 bits, its products add up to less than 2^31.
// Floats must not be regrouped, so a sum of f32 is only a chain of relaxed steps, and the one value that it starts
// from.
struct SumOfProducts {
  std::vector<NarrowProduct> products;
  std::vector<Expr> others;
};
SumOfProducts products_in(const Expr& sum);

// Whether it is a fused multiply-add of the factors of a `relaxed_mul`.
bool is_relaxed_step(const Expr& e);

// Whether the target has a dot product of two such factors as these. `strict_floats` rules that of bf16 out.
inline bool takes_pairs_of(const NarrowProduct& product, const Instructions& has) {
  return product.x.value->type == DType::bf16 ? has.dot_bf16 && has.fma : has.dot_16bit;
}

// How many products like the first one of a sum go into one dot product: 4, 2, or 1 if the target has none for them.
int64_t dot_group_size(const Expr& sum, const Instructions& instructions);

// Cuts the vectorized loop over `lane` into groups of neighbours, and gives each group one lane:
//
//   vectorized for l in 0..64: S(l)      becomes      unrolled for u in 0..4: vectorized for l in 0..16: S(4 * l + u)
Stmt split_lanes(const Stmt& root, const Expr& lane, int64_t group);

}  // namespace taut::detail
