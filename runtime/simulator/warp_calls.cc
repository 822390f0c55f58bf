#include "runtime/simulator/warp_calls.h"

#include <bit>
#include <cmath>

#include "runtime/exhaustive.h"

namespace taut::detail {
namespace {

// shfl.sync.down. A thread that has no such neighbour keeps its own value.
WarpRegisters shuffled_down(const WarpRegisters& given) {
  WarpRegisters results{};
  for (size_t lane = 0; lane < warp_threads; ++lane) {
    const size_t source = lane + given[lane][1];
    results[lane][0] = given[source < warp_threads ? source : lane][0];
  }
  return results;
}

// ldmatrix. Threads 8m to 8m + 7 have named the rows of matrix m, of 8 x 8 halves. Thread l gets two neighbours from
// 2 * (l % 4) on, in row l / 4 or, if it is transposed, in that column.
WarpRegisters matrices(const WarpRegisters& rows, int count, bool is_transposed) {
  const auto half = [&](size_t row, size_t column) { return (rows[row][column / 2] >> (16 * (column % 2))) & 0xffff; };
  WarpRegisters results{};
  for (size_t lane = 0; lane < warp_threads; ++lane) {
    for (int m = 0; m < count; ++m) {
      for (size_t k = 0; k < 2; ++k) {
        const size_t line = lane / 4, along = (2 * (lane % 4)) + k;
        results[lane][m] |= (is_transposed ? half((8 * m) + along, line) : half((8 * m) + line, along)) << (16 * k);
      }
    }
  }
  return results;
}

float from_bf16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

float from_f16(uint32_t bits) {
  const bool is_finite = (bits & 0x7c00) != 0x7c00;
  const auto shifted = std::bit_cast<float>(((bits & 0x7fff) << 13) | (is_finite ? 0 : 0x7f80'0000));
  return ((bits & 0x8000) != 0 ? -shifted : shifted) * 0x1p112F;
}

uint32_t from_i8(uint32_t bits) { return static_cast<uint32_t>(int32_t{static_cast<int8_t>(bits)}); }

// mma.m16n8k16, or m16n8k32 for bytes. Each register has 4 bytes of a row of A or of a column of B, and threads 4g to
// 4g + 3 have 16 such bytes of line g. Registers 0 and 1 are of the rows g and g + 8, and 2 and 3 of their next 16
// bytes. Registers 4 and 5 are likewise of column g. Thread 4g + t has the sums of the rows g and g + 8 at the columns
// 2t and 2t + 1.
template <class Sum>
WarpRegisters product(const WarpRegisters& given, size_t width, Sum (*decode)(uint32_t)) {
  const auto element = [&](size_t line, size_t first_register, size_t next_register, size_t byte) {
    const uint32_t bits = given[(4 * line) + (byte % 16 / 4)][byte < 16 ? first_register : next_register];
    return decode((bits >> (8 * (byte % 4))) & ((1U << (8 * width)) - 1));
  };
  WarpRegisters results{};
  for (size_t lane = 0; lane < warp_threads; ++lane) {
    for (size_t k = 0; k < 4; ++k) {
      auto sum = std::bit_cast<Sum>(given[lane][6 + k]);
      for (size_t byte = 0; byte < 32; byte += width) {
        sum += element(lane / 4, k / 2, 2 + (k / 2), byte) * element((2 * (lane % 4)) + (k % 2), 4, 5, byte);
      }
      results[lane][k] = std::bit_cast<uint32_t>(sum);
    }
  }
  return results;
}

}  // namespace

int rows_loaded_by(ThreadStop call) {
  if (call == ThreadStop::load_2_matrices || call == ThreadStop::load_2_transposed_matrices) return 16;
  return call == ThreadStop::load_4_matrices || call == ThreadStop::load_4_transposed_matrices ? 32 : 0;
}

WarpRegisters run_warp_call(ThreadStop call, const WarpRegisters& given) {
  switch (call) {
    case ThreadStop::shuffle_down: return shuffled_down(given);
    case ThreadStop::load_2_matrices: return matrices(given, 2, false);
    case ThreadStop::load_4_matrices: return matrices(given, 4, false);
    case ThreadStop::load_2_transposed_matrices: return matrices(given, 2, true);
    case ThreadStop::load_4_transposed_matrices: return matrices(given, 4, true);
    case ThreadStop::multiply_f16: return product(given, 2, from_f16);
    case ThreadStop::multiply_bf16: return product(given, 2, from_bf16);
    case ThreadStop::multiply_i8: return product(given, 1, from_i8);
    case ThreadStop::finished:
    case ThreadStop::barrier: break;
  }
  unreachable();
}

}  // namespace taut::detail
