// A reshape whose loops are split and reordered, with its input staged one tile at a time.
#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_set>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

// (1, parts, rows, columns) as (1, parts * rows, columns), with the long axis split into `cuts` and then tiles.
struct StagedReshape {
  StagedReshape(int64_t parts, int64_t rows, int64_t columns, int64_t cuts, int64_t tile_rows)
      : src(placeholder({1, parts, rows, columns}, DType::f16, "src")),
        dst(op::reshape(src, {1, parts * rows, columns})),
        s({dst}),
        ub(s.cache_read(src, "local.UB", {dst})) {
    Axis rest;
    std::tie(part, rest) = s[dst].split_parts(dst.axis(1), cuts);
    std::tie(tile, row) = s[dst].split(rest, tile_rows);
  }

  Tensor src, dst;
  Schedule s;
  Tensor ub;
  Axis part, tile, row;
};

class ReshapeReorder : public ::testing::Test, public StagedReshape {
 protected:
  explicit ReshapeReorder(int64_t cuts = 16) : StagedReshape(16, 16000, 21, cuts, 40) {
    s[ub].storage_align(ub.axis(1), 16, 0);
    s[ub].compute_at(s[dst], tile);
  }

  void move_tiles_outside_parts() { s[dst].reorder({dst.axis(0), tile, part, row, dst.axis(2)}); }

  // Every pattern of 16 bits occurs, the NaNs too.
  bool copies_bit_for_bit() {
    const Array in(src.shape(), DType::f16);
    const Array out(dst.shape(), DType::f16);
    for (int64_t k = 0; uint16_t& bits : in.values<uint16_t>()) bits = k++ % 65537;
    build(s, {src, dst})(in, out);
    return std::memcmp(in.data(), out.data(), 2 * in.size()) == 0;
  }
};

TEST_F(ReshapeReorder, StagesOneTileOfEachPart) {
  move_tiles_outside_parts();
  s[ub].set_buffer_size(60000);
  EXPECT_THAT(extents_of(s, ub), ElementsAre(1, 16, 40, 21));
  EXPECT_EQ(strides_of(s, ub)[1], 848);
  EXPECT_EQ(held_by(s, ub), 13568);
  EXPECT_TRUE(is_box(s, ub));
  EXPECT_TRUE(copies_bit_for_bit());
}

TEST_F(ReshapeReorder, StagesOneTileWithoutTheReorder) {
  EXPECT_THAT(extents_of(s, ub), ElementsAre(1, 1, 40, 21));
  EXPECT_EQ(held_by(s, ub), 848);
  EXPECT_TRUE(copies_bit_for_bit());
}

TEST_F(ReshapeReorder, TooSmallABufferIsRefusedWithBothNumbers) {
  move_tiles_outside_parts();
  s[ub].set_buffer_size(10000);
  EXPECT_REFUSED(lower(s, {src, dst}), here(-1), "13568", "10000");
}

TEST_F(ReshapeReorder, FusedRowsAreCopiedAsWholeVectors) {
  move_tiles_outside_parts();
  s[dst].vectorize(s[dst].split(s[dst].fuse({row, dst.axis(2)}), 32).second).parallel(tile);
  s[ub].vectorize(s[ub].split(s[ub].fuse({ub.axis(2), ub.axis(3)}), 32).second);

  for (const Tensor& stage : {ub, dst}) {
    const std::vector<Write> writes = writes_to(stage, lower(s, {src, dst}));
    EXPECT_EQ(writes[0].loops, "parallel 400, 16, 26, vectorized 32");
    EXPECT_FALSE(writes[0].guarded);
    EXPECT_THAT(writes, Each(Field(&Write::vectorized, true)));
    EXPECT_THAT(writes, Each(Field(&Write::divides, false)));
  }
  EXPECT_EQ(held_by(s, ub), 13568);
  EXPECT_TRUE(copies_bit_for_bit());
}

class MisalignedReshapeReorder : public ReshapeReorder {
 protected:
  MisalignedReshapeReorder() : ReshapeReorder(10) {}
};

TEST_F(MisalignedReshapeReorder, StagesOneTileOfEachCutInSlots) {
  move_tiles_outside_parts();
  const std::vector<int64_t> extents = extents_of(s, ub);
  EXPECT_EQ(extents[1], 10);
  EXPECT_EQ(extents[0] * extents[2] * extents[3], 40 * 21);
  EXPECT_EQ(held_by(s, ub), 8480);
  EXPECT_FALSE(is_box(s, ub));
  EXPECT_TRUE(copies_bit_for_bit());
}

// With 3 parts of 10 rows of 5, in tiles of 4 rows, the last of which is short.
TEST(ReshapeReorderInEveryOrder, IsRightAndNoLargerThanTheTightestBox) {
  std::array order{0, 1, 2, 3, 4};
  std::unordered_set<std::string> programs;
  do {
    for (size_t depth = 1; depth <= order.size(); ++depth) {
      auto [src, dst, s, ub, part, tile, row] = StagedReshape(3, 10, 5, 3, 4);
      const std::array loops{dst.axis(0), part, tile, row, dst.axis(2)};
      s[dst].reorder({loops[order[0]], loops[order[1]], loops[order[2]], loops[order[3]], loops[order[4]]});
      s[ub].compute_at(s[dst], loops[order[depth - 1]]);

      const auto is_inside = [&](int loop) {
        return std::find(order.begin() + depth, order.end(), loop) != order.end();
      };
      const int rows = is_inside(2) ? (is_inside(3) ? 10 : 9) : (is_inside(3) ? 4 : 1);
      ASSERT_LE(held_by(s, ub), (is_inside(1) ? 3 : 1) * rows * (is_inside(4) ? 5 : 1)) << s << infer_bound(s);
      ASSERT_GT(held_by(s, ub), 0);
      // The loop of extent 1 makes many of these one program.
      if (programs.insert(printed(lower(s, {src, dst}))).second) {
        ASSERT_TRUE(matches_reference(s, {src, dst}));
      }
    }
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace taut::test
