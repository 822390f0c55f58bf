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
    const int64_t width = target.vector_registers / 8 * target.lanes(DType::i32);
    Schedule s({c});
    const auto [strip, panel, row, lane] = s[c].tile(c.axis(0), c.axis(1), 6, width);
    const auto [step, member] = s[c].split(c.reduce_axis(0), target.instructions.dot_8bit ? 4 : 2);
    s[c].reorder({panel, strip, step, row, member, lane}).unroll(row).unroll(member).vectorize(lane);
    if (target.instructions.dot_8bit) {
      s[c].parallel(panel);
      pack_bytes(s, panel, width);
    } else {
      // Narrow panels go in groups of 64 columns, which share each strip of A while it is near.
      const auto [group, neighbour] = s[c].split(panel, 64 / width);
      s[c].reorder({strip, neighbour}).parallel(group);
      pack_words(s, group, width);
      s[wide_a].parallel(wide_a.axis(0)).vectorize(s[wide_a].split(wide_a.axis(1), target.lanes(DType::i16)).second);
    }
    return s;
  }

  void pack_bytes(Schedule& s, const Axis& panel, int64_t width) const {
    const Tensor quads = s.pack(b, b.axis(0), 4, {wide_b});
    for (const Tensor& widened : {wide_a, wide_b}) s[widened].compute_inline();
    const auto [columns, column] = s[quads].split(quads.axis(1), width);
    s[quads].compute_at(s[c], panel).reorder({columns, quads.axis(2), column}).unroll(quads.axis(2)).vectorize(column);
  }

  void pack_words(Schedule& s, const Axis& group, int64_t width) const {
    const Tensor panels = s.pack(wide_b, wide_b.axis(1), width, {c}), pairs = s.pack(panels, panels.axis(1), 2, {c});
    for (const Tensor& copy : {wide_b, panels}) s[copy].compute_inline();
    const Axis step = pairs.axis(0), panel = pairs.axis(1), column = pairs.axis(2), member = pairs.axis(3);
    s[pairs].compute_at(s[c], group).reorder_storage({panel, step});
    s[pairs].reorder({member, column}).unroll(member).vectorize(column);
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
