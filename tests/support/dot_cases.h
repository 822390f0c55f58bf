// Sums of narrow integer products, in the ways that they can be spelt and scheduled.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "tests/support/testing.h"

namespace taut::test {

struct Spelling {
  std::string name;
  DType a, b;
  Expr (*product)(const Expr& a, const Expr& b);
  bool is_narrow = true;  // Otherwise the dot products of integers cannot take it.
};

inline std::vector<Spelling> product_spellings() {
  using enum DType;
  using E = const Expr&;
  const auto plain = [](E a, E b) { return cast(i32, a) * cast(i32, b); };
  return {
      {"u8 x i8", u8, i8, plain},
      {"i8 x u8", i8, u8, plain},
      {"i8 x i8", i8, i8, plain},
      {"u8 x u8", u8, u8, [](E a, E b) { return cast(u32, widening_mul(a, b)); }},
      {"i16 x i16", i16, i16, plain},
      {"through i16", u8, i8, [](E a, E b) { return cast(i32, cast(i16, a) * cast(i16, b)); }},
      {"into i64", u8, i8, [](E a, E b) { return cast(i64, a) * cast(i64, b); }},
      {"zero points", u8, u8, [](E a, E b) { return (cast(i32, a) - 3) * (cast(i32, b) - 128); }},
      {"nibbles", i8, u8, [](E a, E b) { return cast(i32, a) * cast(i32, b >> 4); }},
      {"relaxed", bf16, bf16, [](E a, E b) { return relaxed_mul(a, b); }, false},
      {"wraps in i16", u8, u8, [](E a, E b) { return cast(i32, cast(i16, a) * cast(i16, b)); }, false},
      {"u16 x i16", u16, i16, plain, false},
      {"i16 into i64", i16, i16, [](E a, E b) { return cast(i64, a) * cast(i64, b); }, false},
  };
}

// A matrix product, in which b is stored by rows or by columns.
struct DotCase {
  enum class Lanes : uint8_t { along_the_sum, across_rows, across_packed_rows };

  DotCase(const Spelling& spelling, Lanes lanes, int64_t columns, int64_t depth)
      : a(placeholder({3, depth}, spelling.a, "a")),
        b(lanes == Lanes::along_the_sum ? placeholder({columns, depth}, spelling.b, "b")
                                        : placeholder({depth, columns}, spelling.b, "b")) {
    const Axis k = reduce_axis(depth, "k");
    c = compute({3, columns}, [&](Expr i, Expr j) {
      return sum(spelling.product(a(i, k), lanes == Lanes::along_the_sum ? b(j, k) : b(k, j)), {k});
    });
    schedule = Schedule({c});
    if (lanes == Lanes::along_the_sum) {
      schedule[c].vectorize(schedule[c].split(k, 32).second);
      return;
    }
    const auto [tile, lane] = schedule[c].split(c.axis(1), 12);
    schedule[c].reorder({tile, k, lane}).vectorize(lane);
    if (lanes == Lanes::across_packed_rows) {
      schedule.pack(b, b.axis(0), 4 / byte_size(spelling.b), {c});
      schedule[c].unroll(schedule[c].split(k, 4 / byte_size(spelling.b)).second);
    }
  }

  std::vector<Tensor> arguments() const { return {a, b, c}; }

  // Most elements are at the ends of their type's range, where an instruction might saturate. Floats are whole
  // and small, so that their sums are exact.
  Given extremes() const {
    std::mt19937 random(1);
    Given given;
    for (const Tensor& input : {a, b}) {
      const int64_t rows = *input.shape()[0].as_int(), columns = *input.shape()[1].as_int();
      const int64_t low = lowest(input.dtype()).as_int().value_or(-99),
                    high = highest(input.dtype()).as_int().value_or(99);
      std::vector<double> numbers(rows * columns);
      for (double& number : numbers) {
        const int64_t any = low + static_cast<int64_t>(random() % (high - low));
        number = static_cast<double>(std::array{low, low, high, high, any}[random() % 5]);
      }
      given.inputs.push_back({input, array_of(input.dtype(), {rows, columns}, numbers)});
    }
    return given;
  }

  Tensor a, b, c;
  Schedule schedule;
};

inline constexpr std::array all_dot_lanes{DotCase::Lanes::along_the_sum, DotCase::Lanes::across_rows,
                                          DotCase::Lanes::across_packed_rows};

}  // namespace taut::test
