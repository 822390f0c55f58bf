//   factors                     x86 with VNNI      other x86                     AArch64
//   i16 x i16                   vpdpwssd           pmaddwd
//   u8 x i8                     vpdpbusd           as two pairs of i16           sdot, less a correction
//   the same, of small range    vpdpbusd           pmaddubsw and pmaddwd         likewise
//   i8 x i8, u8 x u8            as two pairs of i16                              sdot, udot
//   bf16 x bf16                 vdpbf16ps, where there is one                    bfdot
//
// pmaddubsw saturates at 16 bits, so it is used only where the ranges show that it cannot.
#include "codegen/dot_instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/TargetParser/Triple.h>

#include <array>
#include <bit>

namespace taut::detail {
namespace {

namespace ids = llvm::Intrinsic;

// An x86 instruction for registers of 16, 32 and 64 bytes.
using ByWidth = std::array<ids::ID, 3>;
constexpr ByWidth pmaddwd{ids::x86_sse2_pmadd_wd, ids::x86_avx2_pmadd_wd, ids::x86_avx512_pmaddw_d_512};
constexpr ByWidth pmaddubsw{ids::x86_ssse3_pmadd_ub_sw_128, ids::x86_avx2_pmadd_ub_sw, ids::x86_avx512_pmaddubs_w_512};
constexpr ByWidth vpdpwssd{ids::x86_avx512_vpdpwssd_128, ids::x86_avx512_vpdpwssd_256, ids::x86_avx512_vpdpwssd_512};
constexpr ByWidth vpdpbusd{ids::x86_avx512_vpdpbusd_128, ids::x86_avx512_vpdpbusd_256, ids::x86_avx512_vpdpbusd_512};
constexpr ByWidth vdpbf16ps{ids::x86_avx512bf16_dpbf16ps_128, ids::x86_avx512bf16_dpbf16ps_256,
                            ids::x86_avx512bf16_dpbf16ps_512};

bool holds_only(DType type, const PackedFactors& factors) { return factors.range.within(bounds_of_type(type)); }

Value* seen_as(Builder& b, Value* vector, unsigned element_bits) {
  const unsigned elements = vector->getType()->getPrimitiveSizeInBits() / element_bits;
  return b.CreateBitCast(vector, llvm::FixedVectorType::get(b.getIntNTy(element_bits), elements));
}

// The operands are whole registers, and are cast to the element types that this version of LLVM declares.
Value* call_x86(Builder& b, const ByWidth& instruction, Values operands) {
  const ids::ID id =
      instruction[std::countr_zero(operands[0]->getType()->getPrimitiveSizeInBits().getFixedValue() / 128)];
  llvm::FunctionType* type = ids::getType(b.getContext(), id);
  for (unsigned k = 0; k < operands.size(); ++k) operands[k] = b.CreateBitCast(operands[k], type->getParamType(k));
  return b.CreateIntrinsic(type->getReturnType(), id, operands);
}

Value* x86_words(Builder& b, Value* sum, Value* x, Value* y) {
  return b.instructions().dot_8bit ? call_x86(b, vpdpwssd, {sum, x, y})
                                   : b.CreateAdd(sum, call_x86(b, pmaddwd, {x, y}));
}

// The even bytes or the odd ones, each widened where it lies.
Value* every_other_byte(Builder& b, const PackedFactors& bytes, bool odd) {
  Value* pairs = seen_as(b, bytes.values, 16);
  Value* high = odd ? pairs : b.CreateShl(pairs, 8);
  return holds_only(DType::u8, bytes) ? b.CreateLShr(high, 8) : b.CreateAShr(high, 8);
}

Value* x86_bytes(Builder& b, Value* sum, const PackedFactors& x, const PackedFactors& y) {
  if (holds_only(DType::u8, x) && holds_only(DType::i8, y)) {
    if (b.instructions().dot_8bit) return call_x86(b, vpdpbusd, {sum, x.values, y.values});
    const ConstantInterval product = product_bounds(x.range, y.range);
    const bool has_avx2 = b.vector_bytes() >= 32;
    if (has_avx2 && sum_bounds(product, product).within(bounds_of_type(DType::i16))) {
      Value* pairs = call_x86(b, pmaddubsw, {x.values, y.values});
      return x86_words(b, sum, pairs, int_like(pairs, 1));
    }
  }
  for (const bool odd : {false, true}) {
    sum = x86_words(b, sum, every_other_byte(b, x, odd), every_other_byte(b, y, odd));
  }
  return sum;
}

Value* arm_bytes(Builder& b, Value* sum, const PackedFactors& x, const PackedFactors& y) {
  const auto dot = [&](ids::ID id, Value* start, Value* left) {
    return b.CreateIntrinsic(id, {sum->getType(), left->getType()}, {start, left, y.values});
  };
  if (holds_only(DType::u8, x) && holds_only(DType::u8, y)) return dot(ids::aarch64_neon_udot, sum, x.values);
  if (holds_only(DType::i8, x)) return dot(ids::aarch64_neon_sdot, sum, x.values);
  // x y = (x - 128) y - (-128) y, and both of those are signed bytes.
  Value* lowest = int_like(x.values, -128);
  return b.CreateSub(dot(ids::aarch64_neon_sdot, sum, b.CreateXor(x.values, lowest)),
                     dot(ids::aarch64_neon_sdot, int_like(sum, 0), lowest));
}

Value* arm_halves(Builder& b, Value* sum, Value* x, Value* y) {
  llvm::Type *floats = shaped_like(sum, b.getFloatTy()), *halves = shaped_like(x, b.getBFloatTy());
  return b.CreateIntrinsic(ids::aarch64_neon_bfdot, {floats, halves},
                           {b.CreateBitCast(sum, floats), b.CreateBitCast(x, halves), b.CreateBitCast(y, halves)});
}

// Of one register.
Value* dot_step(Builder& b, Value* sum, const PackedFactors& x, const PackedFactors& y, bool of_floats) {
  const bool is_x86 = llvm::Triple(b.function()->getParent()->getTargetTriple()).isX86();
  if (of_floats) {
    return is_x86 ? call_x86(b, vdpbf16ps, {sum, x.values, y.values}) : arm_halves(b, sum, x.values, y.values);
  }
  if (x.values->getType()->getScalarSizeInBits() == 16) return x86_words(b, sum, x.values, y.values);
  return is_x86 ? x86_bytes(b, sum, x, y) : arm_bytes(b, sum, x, y);
}

// `count` lanes of 32 bits from `first` on. Those past the end are zero.
Value* register_of(Builder& b, Value* vector, unsigned first, unsigned count) {
  Value* lanes = seen_as(b, vector, 32);
  std::vector<int> picks;
  for (unsigned lane = first; lane < first + count; ++lane) {
    picks.push_back(static_cast<int>(std::min(lane, lanes_of(lanes))));
  }
  return seen_as(b, b.CreateShuffleVector(lanes, int_like(lanes, 0), picks), vector->getType()->getScalarSizeInBits());
}

}  // namespace

Value* emit_dot(Builder& b, Value* sum, PackedFactors x, PackedFactors y) {
  if (!holds_only(DType::i8, y) && (holds_only(DType::i8, x) || !holds_only(DType::u8, x))) std::swap(x, y);
  // The first CPUs with AVX-512 have no masks of bytes, and nothing else for them in 64-byte registers.
  const int64_t widest = b.has_mask_registers() ? b.vector_bytes() : std::min<int64_t>(b.vector_bytes(), 32);
  const unsigned lanes = lanes_of(sum), step = std::clamp<unsigned>(std::bit_ceil(lanes), 4, widest / 4);
  Values results;
  for (unsigned first = 0; first < lanes; first += step) {
    const auto part = [&](Value* vector) { return register_of(b, vector, first, step); };
    const PackedFactors left{part(x.values), x.range}, right{part(y.values), y.range};
    results.push_back(dot_step(b, part(sum), left, right, sum->getType()->isFPOrFPVectorTy()));
  }
  Value* all = results.size() == 1 ? results[0] : llvm::concatenateVectors(b, results);
  return b.CreateShuffleVector(all, llvm::createSequentialMask(0, lanes, 0));
}

}  // namespace taut::detail
