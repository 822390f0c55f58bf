// C = A B, where A is of u8 and B of i8, exact in i32. All are row-major, and the sizes may be symbolic.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct IntegerGemm {
  IntegerGemm(const Expr& m, const Expr& n, const Expr& depth)
      : a(placeholder({m, depth}, DType::u8, "A")), b(placeholder({depth, n}, DType::i8, "B")) {
    const Axis k = reduce_axis(depth, "k");
    c = compute(
        {m, n},
        [&](Expr i, Expr j) { return sum(cast(DType::i32, wide_a(i, k)) * cast(DType::i32, wide_b(k, j)), {k}); }, "C");
  }

  std::vector<Tensor> arguments() const { return {a, b, c}; }

  // As for floats, each thread packs a panel of B and runs down it with a tile of C in registers. In the panel, the
  // rows that one dot product takes are interleaved: four of bytes, or two that are widened to i16 beforehand.
  Schedule schedule(const Target& target) const {
    const bool takes_bytes = target.instructions.dot_8bit;
    const int64_t group = takes_bytes ? 4 : 2;
    const int64_t width = target.vector_registers / 8 * target.lanes(DType::i32);

    Schedule s({c});
    const Tensor packed =
        takes_bytes ? s.pack(b, b.axis(0), group, {wide_b}) : s.pack(wide_b, wide_b.axis(0), group, {c});
    s[wide_b].compute_inline();
    if (takes_bytes) {
      s[wide_a].compute_inline();
    } else {
      s[wide_a].parallel(wide_a.axis(0)).vectorize(s[wide_a].split(wide_a.axis(1), target.lanes(DType::i16)).second);
    }

    const auto [strip, panel, row, lane] = s[c].tile(c.axis(0), c.axis(1), 6, width);
    const auto [step, member] = s[c].split(c.reduce_axis(0), group);
    s[c].reorder({panel, strip, step, row, member, lane}).parallel(panel).unroll(row).unroll(member).vectorize(lane);

    const auto [columns, column] = s[packed].split(packed.axis(1), width);
    s[packed]
        .compute_at(s[c], panel)
        .reorder({columns, packed.axis(2), column})
        .unroll(packed.axis(2))
        .vectorize(column);
    return s;
  }

  // A large C would only push the panel out of the cache.
  Schedule large_schedule(const Target& target) const {
    const Schedule s = schedule(target);
    s[c].stream_stores();
    return s;
  }

  Tensor a, b;
  Tensor wide_a = op::cast(a, DType::i16), wide_b = op::cast(b, DType::i16);
  Tensor c;
};

}  // namespace taut::kernels
