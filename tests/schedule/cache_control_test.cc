// The primitives that only speak to the caches: prefetch and stream_stores.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

class CacheControl : public ::testing::Test {
 protected:
  const Tensor table = placeholder({50, 32}, f32, "table");
  const Tensor x = placeholder({9}, u8, "X");
  const Tensor rows = compute({9, 32}, [&](Expr i, Expr j) { return table(x(i) % 50, j); }, "rows");
  const Tensor c = plus_one(rows, "C");
  const Schedule s{c};
};

TEST_F(CacheControl, PrefetchTakesEachLineOfAVectorAndReadsNoIndexPastTheEnd) {
  s[rows].vectorize(rows.axis(1)).prefetch(table, rows.axis(0), 4);
  EXPECT_EQ(occurrences(printed(lower(s, {table, x, c})), "prefetch table["), 2);
  EXPECT_TRUE(matches_reference(s, {table, x, c}));
}

TEST_F(CacheControl, PrefetchReachesTheReadsOfAnAttachedStage) {
  s[rows].compute_at(s[c], c.axis(0));
  s[c].prefetch(x, c.axis(0), 2);
  EXPECT_THAT(printed(lower(s, {table, x, c})), HasSubstr("prefetch X[i0 + 2]"));
}

TEST_F(CacheControl, PrefetchOfTheStagesOwnTensorIsForWriting) {
  s[c].vectorize(c.axis(1)).prefetch(c, c.axis(0), 1);
  EXPECT_THAT(build(s, {table, x, c}).llvm_ir(), ::testing::ContainsRegex("llvm.prefetch.*, i32 1, i32 3, i32 1"));
  EXPECT_TRUE(matches_reference(s, {table, x, c}));
}

TEST_F(CacheControl, PrefetchThatCouldDoNothingIsRefused) {
  EXPECT_REFUSED(s[c].prefetch(table, c.axis(0), 0), "distance");
  EXPECT_REFUSED(s[c].prefetch(table, c.axis(0), 1 << 20), "limit");
  s[c].prefetch(rows, c.axis(0), 1);
  EXPECT_REFUSED(s[c].split(c.axis(0), 2), "prefetch");
  s[rows].compute_at(s[c], c.axis(0));
  EXPECT_REFUSED(lower(s, {table, x, c}), "C.prefetch(rows, i0)", "stored outside");
}

TEST_F(CacheControl, StreamingNeedsVectors) {
  s[c].stream_stores();
  EXPECT_REFUSED(infer_bound(s), "C.stream_stores()", "vectorize");
  s[c].vectorize(c.axis(1));
  EXPECT_THAT(printed(lower(s, {table, x, c})), HasSubstr("stream C["));
  EXPECT_TRUE(matches_reference(s, {table, x, c}));
}

TEST(Names, UnnamedTensorIsCalledAfterItsLine) {
  EXPECT_EQ(placeholder({1}, f32).name(), "input@" + std::to_string(__LINE__));
}

}  // namespace
}  // namespace taut::test
