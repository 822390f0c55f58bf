// What makes kernels fast is right on every target.
#include <cmath>
#include <cstring>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/reshape.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "bench/kernels/transpose.h"
#include "codegen/cpu/jit.h"
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using namespace kernels;
using enum DType;

// The checked and the plain kernel for this CPU, and the plain one for each other.
void expect_right(const std::function<Schedule(const Target&)>& schedule, const std::vector<Tensor>& arguments,
                  const Given& given = {}) {
  EXPECT_TRUE(matches_reference(schedule(find_target()), arguments, given));
  const Array expected = reference_of(arguments.back(), given);
  for (const std::string& cpu : cpus_to_test()) {
    if (cpu.empty()) continue;
    const std::vector<double> result = result_of(schedule(find_target(cpu)), arguments, given, {.cpu = cpu});
    const Array actual = array_of(expected.dtype(), expected.shape(), result);
    EXPECT_EQ(first_difference(actual, expected, given.tolerance), std::nullopt) << cpu;
  }
}

void expect_right(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given = {}) {
  expect_right([&](const Target& /*target*/) { return s; }, arguments, given);
}

template <class Definition>
void expect_right(const Definition& kernel, const Given& given = {}) {
  expect_right([&](const Target& target) { return kernel.schedule(target); }, kernel.arguments(), given);
}

TEST(HandSchedules, ReshapeIsRight) {
  const Reshape reshape(85);
  expect_right(reshape);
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
  expect_right(sgemm, {.sizes = {{m, 13}, {n, 71}, {k, 5}}});

  const Kernel kernel = build(sgemm.schedule(find_target()), sgemm.arguments());
  for (const auto [rows, columns, depth] : {std::array{1, 1, 1}, {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {12, 128, 2}}) {
    const Given given{.sizes = {{m, rows}, {n, columns}, {k, depth}}};
    std::vector<Array> arrays = arrays_for(sgemm.arguments(), given);
    for (Array& array : arrays) array = fenced(array, Fence::after);
    kernel.run(arrays);
    EXPECT_EQ(numbers_of(arrays[2]), numbers_of(reference_of(sgemm.c, given)));
  }
}

TEST(HandSchedules, ConvIsRight) { expect_right(Conv(5, 18)); }
TEST(HandSchedules, BlurIsRight) { expect_right(Blur(70)); }
TEST(HandSchedules, SoftmaxIsRight) { expect_right(Softmax(3, 109), {.tolerance = 1e-6}); }
TEST(HandSchedules, TransposeIsRight) { expect_right(Transpose(80, 35)); }
TEST(HandSchedules, ArgmaxGatherIsRight) { expect_right(ArgmaxGather(5, 153)); }

TEST(HandSchedules, EmbeddingBagIsRightAndChecksItsIndices) {
  const EmbeddingBag bag(7, 70, 3, 2);
  expect_right(bag, {.inputs = {{bag.indices, array_of(i64, {3, 2}, {6, 0, 3, 3, 1, 6})}}});
  // The prefetch meets these first.
  for (const double bad : {7.0, -1.0, 0x1p62}) {
    const Given given{.inputs = {{bag.indices, array_of(i64, {3, 2}, {6, 0, 3, 3, 1, bad})}}};
    EXPECT_REFUSED(result_of(bag.schedule(find_target()), bag.arguments(), given), "table");
  }
}

// Runs a kernel with its output at each place in a cache line, between elements that it must leave alone.
void expect_right_at_any_alignment(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given = {}) {
  const Array expected = reference_of(arguments.back(), given);
  const int64_t size = byte_size(expected.dtype()), line = 64 / size;
  for (const std::string& cpu : cpus_to_test()) {
    const Kernel kernel = build(s, arguments, {.cpu = cpu});
    std::vector<Array> arrays = arrays_for(arguments, given);
    for (int64_t skew = 0; skew < line; ++skew) {
      const Array actual = filled(expected.dtype(), {expected.size() + (3 * line)}, 99);
      const Array wanted = filled(expected.dtype(), actual.shape(), 99);
      const auto inside = [&](const Array& array) { return static_cast<char*>(array.data()) + ((line + skew) * size); };
      std::memcpy(inside(wanted), expected.data(), expected.size() * size);
      arrays.back() = Array::wrap(inside(actual), expected.shape(), expected.dtype());
      kernel.run(arrays);
      ASSERT_EQ(first_difference(actual, wanted), std::nullopt) << cpu << " at element " << skew;
    }
  }
}

struct Streamed {
  Streamed(const Expr& columns, DType type, int64_t lanes)
      : a(placeholder({2, columns}, type, "A")),
        b(compute(a.shape(), [&](Expr i, Expr j) { return a(1 - i, j) + 1; })) {
    std::tie(step, lane) = s[b].split(b.axis(1), lanes);
    s[b].vectorize(lane).stream_stores();
  }

  Tensor a, b;
  Schedule s{b};
  Axis step, lane;
};

TEST(StreamStores, WriteExactlyTheOutputAtAnyAlignment) {
  for (const auto& [type, lanes] : {std::pair(f32, 16), {u8, 16}, {i16, 64}, {f64, 3}}) {
    const Streamed copy(150, type, lanes);
    copy.s[copy.b].parallel(copy.step);
    expect_right_at_any_alignment(copy.s, {copy.a, copy.b});
  }
  const Transpose transpose(96, 16);
  expect_right_at_any_alignment(transpose.schedule(find_target()), transpose.arguments());
}

TEST(StreamStores, TakeRunsOfAnyLengthAndComputeEachElementOnce) {
  const Expr n = size_var("n");
  const Streamed copy(n, i32, 16);
  for (const int64_t length : {0, 5, 31, 32, 61}) {
    expect_right_at_any_alignment(copy.s, {copy.a, copy.b}, {.sizes = {{n, length}}});
    EXPECT_EQ(evaluations_of(copy.s, {copy.a, copy.b}, copy.b, {.sizes = {{n, length}}}), 2 * length);
  }
}

TEST(StreamStores, ArePeeledByTheAddressOfTheOutput) {
  const Streamed copy(160, f32, 16);
  EXPECT_THAT(printed(lower(copy.s, {copy.a, copy.b})), HasSubstr(".skew"));
}

// B(i, j) = A(j, i), a tile at a time, with the lanes along either axis.
TEST(Bundles, TransposeTilesOfAnyShapeAndType) {
  struct Case {
    DType type;
    int64_t rows, unrolled, lanes;
  };
  for (const auto [type, rows, unrolled, lanes] : {Case{f32, 16, 16, 16},
                                                   {f64, 9, 4, 4},
                                                   {u8, 33, 32, 32},
                                                   {i16, 4, 4, 16},
                                                   {i32, 7, 7, 8},
                                                   {boolean, 3, 3, 8},
                                                   {f16, 13, 6, 4},
                                                   {f32, 2, 2, 2}}) {
    for (const bool gathers : {true, false}) {
      SCOPED_TRACE(::testing::Message() << type << " " << unrolled << " x " << lanes << " " << gathers);
      const Tensor a = placeholder(gathers ? Shape{2 * lanes, rows} : Shape{rows, 2 * lanes}, type, "A");
      const Tensor b = op::transpose(a, {1, 0});
      const Schedule s({b});
      const auto [yo, xo, row, lane] =
          gathers ? s[b].tile(b.axis(0), b.axis(1), unrolled, lanes) : s[b].tile(b.axis(1), b.axis(0), unrolled, lanes);
      s[b].unroll(row).vectorize(lane);
      expect_right(s, {a, b});
      EXPECT_THAT(printed(lower(s, {a, b})), HasSubstr("], ")) << "the rows are not one statement";
    }
  }
}

TEST(Bundles, MayHaveSymbolicOrNegativeStrides) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({8, n}, f32, "A");
  const Tensor b = compute({n, 8}, [&](Expr i, Expr j) { return a(j, i) - (2 * a(7 - j, i)); });
  const Schedule s({b});
  s[b].unroll(s[b].split(b.axis(0), 8).second).vectorize(b.axis(1));
  expect_right(s, {a, b}, {.sizes = {{n, 19}}});
}

TEST(Bundles, DoNotJoinUpdatesOfOneAccumulator) {
  const Tensor a = placeholder({16, 8}, i32, "A");
  const Axis k = reduce_axis(8, "k");
  const Tensor b = compute({16}, [&](Expr i) { return sum(a(i, k), {k}); });
  const Schedule s({b});
  s[b].reorder({k, b.axis(0)}).unroll(k).vectorize(b.axis(0));
  expect_right(s, {a, b});
}

TEST(TileUpdates, AnEdgeTileOfSymbolicSizeReadsOnlyIndicesThatExist) {
  const Expr m = size_var("m"), n = size_var("n");
  const Tensor table = placeholder({256, n}, i32, "table");
  const Tensor picks = placeholder({m, 3}, u8, "picks");
  const Axis k = reduce_axis(3, "k");
  const Tensor b = compute({m, n}, [&](Expr i, Expr j) { return sum(table(picks(i, k), j), {k}); });
  const Schedule s({b});
  const auto [yo, xo, row, lane] = s[b].tile(b.axis(0), b.axis(1), 4, 8);
  s[b].reorder({xo, yo, k, row, lane}).unroll(row).vectorize(lane);
  expect_right(s, {table, picks, b}, {.sizes = {{m, 6}, {n, 11}}});
  EXPECT_EQ(occurrences(printed(lower(s, {table, picks, b})), "for k in"), 2) << "one for whole vectors, one masked";
}

TEST(TileUpdates, ArgmaxBreaksTiesInAnyOrderOfLoops) {
  const Tensor x = placeholder({4, 24}, f32, "x");
  std::vector<double> numbers(96, -INFINITY);
  for (const int at : {24 + 5, 24 + 9, 24 + 17, 48 + 1}) numbers[at] = 7;
  for (const int at : {48 + 6, 48 + 10, 48 + 18, 72 + 23}) numbers[at] = NAN;
  for (const op::Ties ties : {op::Ties::first, op::Ties::last}) {
    for (const bool rises : {true, false}) {
      const Tensor best = op::argmax(x, 1, {.ties = ties});
      const Schedule s({best});
      const auto [outer, rest] = s[best].split(best.reduce_axis(0), 8);
      const auto [middle, lane] = s[best].split(rest, 4);
      s[best].vectorize(lane).reorder(rises ? std::vector{outer, middle} : std::vector{middle, outer});
      EXPECT_TRUE(matches_reference(s, {x, best}, {.inputs = {{x, array_of(f32, {4, 24}, numbers)}}}));
    }
  }
}

TEST(Gathers, MayHaveAnyNumberOfLanes) {
  const Tensor table = placeholder({256}, f32), picks = placeholder({56}, u8);
  const Tensor b = compute({56}, [&](Expr i) { return select(picks(i) > 2, table(picks(i)), 0); });
  const Schedule s({b});
  s[b].vectorize(b.axis(0));
  expect_right(s, {table, picks, b});
}

TEST(Masks, OfEightBytesSurviveBeingSpilled) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor a = placeholder({4, n, m}, f64);
  const Tensor b = compute(a.shape(), [&](Expr i, Expr j, Expr k) { return cast(u8, a(i, j, k)) + 2; });
  const Tensor c = op::identity(b);
  const Schedule s({c});
  s[b].vectorize(s[b].split(b.axis(2), 8).second);
  expect_right(s, {a, c}, {.sizes = {{n, 3}, {m, 19}}});
#ifdef __x86_64__
  const std::string assembly = detail::assembly_of(*lower(s, {a, c}, {.cpu = "x86-64-v4"}).shared());
  EXPECT_THAT(assembly, Not(::testing::ContainsRegex("vmovdqu8\t%xmm[0-9]+, [^\n]*%k")));
#endif
}

TEST(Strides, MayBeMaskedAtAnyNumberOfLanes) {
  const Tensor x = placeholder({1, 2, 4, 112}, f32), w = placeholder({2, 1, 3, 3}, f32);
  const Tensor y = op::conv(x, w, {.strides = {2, 2}, .pad_before = {1, 1}, .pad_after = {1, 1}, .groups = 2});
  const Schedule s({y});
  s[stages_of(y)[0]].compute_inline();
  s[y].reorder({y.reduce_axis(0), y.reduce_axis(1), y.reduce_axis(2), y.axis(3)}).vectorize(y.axis(3));
  expect_right(s, {x, w, y});
}

}  // namespace
}  // namespace taut::test
