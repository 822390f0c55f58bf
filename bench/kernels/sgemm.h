// C = A B, of row-major f32 matrices. The sizes may be symbolic.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct Sgemm {
  static constexpr int64_t columns_at_once = 64;

  Sgemm(const Expr& m, const Expr& n, const Expr& depth)
      : a(placeholder({m, depth}, DType::f32, "A")), b(placeholder({depth, n}, DType::f32, "B")) {
    const Axis k = reduce_axis(depth, "k");
    c = compute({m, n}, [&](Expr i, Expr j) { return sum(a(i, k) * b(k, j), {k}); }, "C");
  }

  std::vector<Tensor> arguments() const { return {a, b, c}; }

  // Each thread packs a panel of B's columns, and runs down it with a tile of C in registers.
  Schedule schedule(const Target& target) const {
    Schedule s({c});
    const auto [panel, strip] = tile_in_registers(s, target);
    const int64_t width = panel_width(target);
    if (width >= columns_at_once || !b.shape()[1].as_int()) {
      const Tensor packed = s.cache_read(b, "packed", {c});
      s[packed].compute_at(s[c], panel).vectorize(s[packed].split(packed.axis(1), width).second);
      s[c].parallel(panel);
      return s;
    }

    // Narrower panels go in groups, which share each strip of A while it is near. With a symbolic number of columns
    // that would gain a few per cent, and take half as long again to compile.
    const Tensor packed = s.pack(b, b.axis(1), width, {c});
    const auto [group, member] = s[c].split(panel, columns_at_once / width);
    s[c].reorder({strip, member}).parallel(group);
    s[packed].compute_at(s[c], group).reorder({packed.axis(1), packed.axis(0)}).vectorize(packed.axis(2));
    s[packed].prefetch(b, packed.axis(1), 8);
    return s;
  }

  // A large C would only push the panel out of the cache.
  Schedule large_schedule(const Target& target) const {
    const Schedule s = schedule(target);
    s[c].stream_stores();
    return s;
  }

  // A narrow B is as good as packed, and has too few panels for the threads.
  Schedule narrow_schedule(const Target& target) const {
    const Schedule s({c});
    const auto [panel, strip] = tile_in_registers(s, target);
    s[c].reorder({strip, panel}).parallel(strip);
    return s;
  }

  // Six rows of this width take three quarters of the registers.
  static int64_t panel_width(const Target& target) { return target.vector_registers / 8 * target.lanes(DType::f32); }

  // Gives the loops over the tiles: across, and then down.
  std::pair<Axis, Axis> tile_in_registers(const Schedule& s, const Target& target) const {
    const auto [strip, panel, row, lane] = s[c].tile(c.axis(0), c.axis(1), 6, panel_width(target));
    s[c].reorder({panel, strip, c.reduce_axis(0), row, lane}).unroll(row).vectorize(lane);
    return {panel, strip};
  }

  Tensor a, b, c;
};

}  // namespace taut::kernels
