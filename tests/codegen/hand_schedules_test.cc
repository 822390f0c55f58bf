// The hand schedules that the benchmarks time are right on every target.
#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/attention.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/four_bit_gemv.h"
#include "bench/kernels/integer_gemm.h"
#include "bench/kernels/kv_cache.h"
#include "bench/kernels/prefix_sum.h"
#include "bench/kernels/reshape.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "bench/kernels/transpose.h"
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using namespace kernels;
using enum DType;

template <class Definition>
void expect_schedule_right(const Definition& kernel, const Given& given = {}) {
  expect_right([&](const Target& target) { return kernel.schedule(target); }, kernel.arguments(), given);
}

TEST(HandSchedules, ReshapeIsRight) {
  const Reshape reshape(85);
  expect_schedule_right(reshape);
  expect_right([&](const Target& target) { return reshape.tuned_schedule(target); }, reshape.arguments());
}

TEST(HandSchedules, SgemmIsRightWithTailsOnAllAxes) {
  const Sgemm sgemm(13, 103, 5);
  for (const auto schedule : {&Sgemm::schedule, &Sgemm::large_schedule, &Sgemm::narrow_schedule}) {
    expect_right([&](const Target& target) { return (sgemm.*schedule)(target); }, sgemm.arguments());
  }
}

TEST(HandSchedules, SgemmIsRightWithSymbolicSizes) {
  const Expr m = size_var("m"), n = size_var("n"), k = size_var("k");
  const Sgemm sgemm(m, n, k);
  expect_schedule_right(sgemm, {.sizes = {{m, 13}, {n, 71}, {k, 5}}});

  const Kernel kernel = build(sgemm.schedule(find_target()), sgemm.arguments());
  for (const auto [rows, columns, depth] : {std::array{1, 1, 1}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {12, 128, 2}}) {
    const Given given{.sizes = {{m, rows}, {n, columns}, {k, depth}}};
    std::vector<Array> arrays = arrays_for(sgemm.arguments(), given);
    for (Array& array : arrays) array = fenced(array, Fence::after);
    kernel.run(arrays);
    EXPECT_EQ(numbers_of(arrays[2]), numbers_of(reference_of(sgemm.c, given)));
  }
}

TEST(HandSchedules, IntegerGemmIsRightWithTailsOnAllAxes) {
  const IntegerGemm gemm(7, 70, 11);
  expect_right([&](const Target& target) { return gemm.large_schedule(target); }, gemm.arguments());
  const Expr m = size_var("m"), n = size_var("n"), k = size_var("k");
  expect_schedule_right(IntegerGemm(m, n, k), {.sizes = {{m, 7}, {n, 70}, {k, 11}}});
}

TEST(HandSchedules, FourBitGemvIsRight) { expect_schedule_right(FourBitGemv(2, 3), {.tolerance = 1e-5}); }

// Two blocks of queries and of keys, with tails on every axis.
TEST(HandSchedules, AttentionIsRight) {
  for (const Mask mask : {Mask::none, Mask::causal}) {
    expect_schedule_right(Attention(2, 70, 9, mask), {.tolerance = 1e-4});
  }
}

TEST(HandSchedules, ATupleReducerGivesAttentionInOnePass) {
  for (const Mask mask : {Mask::none, Mask::causal}) {
    const OnlineAttention online(1, 70, 9, mask, 32);
    expect_schedule_right(online, {.tolerance = 1e-4});

    const Attention plain(1, 70, 9, mask);
    const std::vector<Array> arrays = arrays_for(online.arguments(), {});
    build(online.schedule(find_target()), online.arguments()).run(arrays);
    const Given same{.inputs = {{plain.q, arrays[0]}, {plain.k, arrays[1]}, {plain.v, arrays[2]}}};
    EXPECT_THAT(numbers_of(arrays[3]),
                testing::Pointwise(testing::DoubleNear(1e-4), numbers_of(reference_of(plain.output, same))));
  }
}

TEST(HandSchedules, AttentionHoldsNoScoresButThoseOfOneBlockOfQueries) {
  const auto scores_held = [](const auto& attention) {
    return held_by(attention.schedule(find_target()), attention.scores);
  };
  for (const Mask mask : {Mask::none, Mask::causal}) {
    EXPECT_EQ(scores_held(Attention(12, 1024, 64, mask)), 64 * 1024);
    EXPECT_EQ(scores_held(OnlineAttention(12, 1024, 64, mask)), 64 * 256);
  }
}

TEST(HandSchedules, PrefixSumIsRight) {
  expect_schedule_right(PrefixSum(171, i32));
  expect_schedule_right(PrefixSum(171, f32), {.tolerance = 1e-5});
}

TEST(HandSchedules, KvCacheAppendsInPlace) {
  const KvCache cache(2, 70);
  const Given given{.sizes = {{cache.length, 3}}};
  const std::vector<Array> arrays = arrays_for(cache.arguments(), given);
  const Array expected = reference_of(cache.present, given), both = expected.copy();
  for (const int64_t head : {0, 1}) std::ranges::fill(both.values<float>().subspan(((4 * head) + 3) * 70, 70), -99);
  build(cache.schedule(find_target()), cache.arguments(), cache.in_place())(both.crop(1, 0, 3), arrays[1], both);
  EXPECT_EQ(numbers_of(both), numbers_of(expected));
}

TEST(HandSchedules, ConvIsRight) { expect_schedule_right(Conv(13, 18)); }
TEST(HandSchedules, BlurIsRight) { expect_schedule_right(Blur(70)); }
TEST(HandSchedules, SoftmaxIsRight) { expect_schedule_right(Softmax(3, 109), {.tolerance = 1e-6}); }
TEST(HandSchedules, TransposeIsRight) { expect_schedule_right(Transpose(150, 35)); }
TEST(HandSchedules, ArgmaxGatherIsRight) { expect_schedule_right(ArgmaxGather(5, 153)); }

// A schedule for a CPU that is not here still runs on this one.
TEST(HandSchedules, ThoseForAvx512AreRightOnAnyCpu) {
  const Target wide = find_target("icelake-server");
  const auto expect_wide_right = [&](const auto& kernel, const Given& given = {}) {
    EXPECT_TRUE(matches_reference(kernel.schedule(wide), kernel.arguments(), given));
  };
  const Reshape reshape(85);
  EXPECT_TRUE(matches_reference(reshape.tuned_schedule(wide), reshape.arguments()));
  expect_wide_right(Sgemm(13, 103, 5));
  expect_wide_right(IntegerGemm(7, 70, 11));
  expect_wide_right(Conv(5, 18));
  expect_wide_right(Blur(70));
  expect_wide_right(Transpose(80, 35));
  expect_wide_right(Softmax(3, 109), {.tolerance = 1e-6});
  expect_wide_right(Attention(1, 70, 9, Mask::causal), {.tolerance = 1e-4});
}

TEST(HandSchedules, EmbeddingBagIsRightAndChecksItsIndices) {
  const EmbeddingBag bag(7, 70, 3, 2);
  expect_schedule_right(bag, {.inputs = {{bag.indices, array_of(i64, {3, 2}, {6, 0, 3, 3, 1, 6})}}});
  // The prefetch meets these first.
  for (const double bad : {7.0, -1.0, 0x1p62}) {
    const Given given{.inputs = {{bag.indices, array_of(i64, {3, 2}, {6, 0, 3, 3, 1, bad})}}};
    EXPECT_REFUSED(result_of(bag.schedule(find_target()), bag.arguments(), given), "table");
  }
}

}  // namespace
}  // namespace taut::test
