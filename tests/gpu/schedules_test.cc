// Schedules for a GPU, on the simulated device.
#include <cstring>

#include "tests/gpu/products.h"

namespace taut::test {
namespace {

using enum DType;

// Blocks of that many threads over a stage's first axis.
void spread(const Stage& stage, int64_t threads) {
  const auto [block, thread] = stage.split(stage.loops()[0], threads);
  stage.gpu_blocks(block).gpu_threads(thread);
}

TEST(Gpu, TheReorderedReshapeHoldsOneTileInSharedMemory) {
  const Tensor src = placeholder({1, 16, 16000, 21}, f16, "src"), dst = op::reshape(src, {1, 256000, 21});
  Schedule s({dst});
  const Tensor ub = s.cache_read(src, "shared", {dst});
  s[ub].storage_align(ub.axis(1), 16, 0);
  const auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
  const auto [ub_outer, ub_inner] = s[dst].split(h_i, 40);
  s[dst].reorder({dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)});
  s[dst].gpu_blocks(ub_outer).gpu_threads(ub_inner).gpu_threads(dst.axis(2));
  fill_together(s[ub].compute_at(s[dst], ub_outer), 840, 8);

  EXPECT_EQ(held_by(s, ub), 13'568);
  EXPECT_THAT(gpu_loops_of(s, {src, dst}), HasSubstr("shared f16 src.shared[13568]"));
  const Array input({1, 16, 16000, 21}, f16), output({1, 256000, 21}, f16);
  for (uint32_t k = 0; uint16_t& bits : input.values<uint16_t>()) bits = (++k * 2654435761U) >> 16;
  build(s, {src, dst}, simulated)(input, output);
  EXPECT_EQ(std::memcmp(input.data(), output.data(), 2 * input.size()), 0);
}

TEST(Gpu, AProductKeepsItsSumsInRegistersAndLoadsVectors) {
  const Gemm gemm(64, 96, 32);
  EXPECT_TRUE(matches_reference_on_gpu(gemm.s, gemm.arguments()));
  const std::string loops = gpu_loops_of(gemm.s, gemm.arguments());
  EXPECT_THAT(loops, HasSubstr("local f32 matmul.local[16]"));
  EXPECT_EQ(occurrences(loops, "barrier"), 2);
  const std::string ptx = ptx_of(gemm.s, gemm.arguments());
  EXPECT_THAT(ptx, HasSubstr("ld.global.nc.v4."));
  EXPECT_THAT(ptx, HasSubstr("ld.shared.v4."));
  EXPECT_THAT(ptx, Not(HasSubstr(".local")));
}

TEST(Gpu, AProductMayHaveTailsAndSymbolicSizes) {
  const Gemm odd(37, 45, 19);
  EXPECT_TRUE(matches_reference_on_gpu(odd.s, odd.arguments()));
  const Expr m = size_var("m"), depth = size_var("depth");
  const Gemm open(m, 40, depth);
  for (const int64_t size : {0, 1, 33}) {
    EXPECT_TRUE(matches_reference_on_gpu(open.s, open.arguments(), {.sizes = {{m, 35}, {depth, size}}}));
  }
}

TEST(Gpu, RingsAreFilledByAsynchronousCopiesWithOneBarrier) {
  for (const int64_t copies : {2, 3}) {
    for (const int64_t depth : {8, 40, 43}) {
      const Gemm gemm(32, 64, depth);
      for (const Tensor& tile : {gemm.a_tile, gemm.b_tile}) gemm.s[tile].ring_buffer(copies);
      EXPECT_TRUE(matches_reference_on_gpu(gemm.s, gemm.arguments()));
      EXPECT_THAT(ptx_of(gemm.s, gemm.arguments()), HasSubstr("cp.async.cg.shared.global"));
      EXPECT_EQ(occurrences(gpu_loops_of(gemm.s, gemm.arguments()), "barrier"), 1);
    }
  }
}

TEST(Gpu, ARingWithAShiftedTailIsFilledByOrdinaryCopies) {
  const Tensor a = placeholder({36}, i32, "a"), b = plus_one(a, "b");
  Schedule s({b});
  const auto [step, thread] = s[b].split(b.axis(0), 18);
  s[b].gpu_threads(thread);
  const Stage ring = s[s.cache_read(a, "shared", {b})].compute_at(s[b], step).ring_buffer(3);
  ring.gpu_threads(ring.split(ring.axis(0), 7, {.tail = Tail::shift}).first);
  EXPECT_TRUE(matches_reference_on_gpu(s, {a, b}));
  EXPECT_THAT(ptx_of(s, {a, b}), Not(HasSubstr("cp.async")));
}

TEST(Gpu, ThreadsShareAReductionWhateverTheirNumber) {
  const Tensor x = placeholder({7, 300}, i64, "x");
  for (const int64_t threads : {1, 3, 8, 32, 48, 128}) {
    const Tensor total = op::reduce_sum(x, {1});
    const Schedule s({total});
    const auto [block, row] = s[total].split(total.axis(0), 3);
    const auto [turn, thread] = s[total].split(s[total].reduce_axis(0), threads);
    s[total].reorder({thread, turn}).gpu_blocks(block).gpu_threads(row).gpu_threads(thread);
    EXPECT_TRUE(matches_reference_on_gpu(s, {x, total})) << threads;
    EXPECT_EQ(occurrences(ptx_of(s, {x, total}), "shfl.sync") > 0, threads % 2 == 0);
    EXPECT_EQ(occurrences(gpu_loops_of(s, {x, total}), "barrier"),
              std::has_single_bit<uint64_t>(threads) && threads <= 32 ? 0 : 1);
  }
}

TEST(Gpu, AWindowThatSlidesInSharedMemoryIsNotReadBeforeItsFirstStep) {
  const Tensor a = placeholder({4, 4}, i32, "a");
  const Tensor twice = compute({4, 8}, [&](const Expr& i, const Expr& j) { return a(i, j / 2); }, "twice");
  Schedule s({twice});
  const Tensor window = s.cache_read(a, "shared", {twice});
  s[twice].gpu_blocks(twice.axis(0));
  s[window].compute_at(s[twice], twice.axis(1)).store_at(s[twice], twice.axis(0)).gpu_threads(window.axis(1));
  EXPECT_THAT(gpu_loops_of(s, {a, twice}), HasSubstr("shared i32 a.shared[1]"));
  EXPECT_TRUE(matches_reference_on_gpu(s, {a, twice}));
}

TEST(Gpu, AScanMayRunOnBlocksOrThreads) {
  const Tensor x = placeholder({3, 200}, i32, "x"), sums = op::cumsum(x, 1);
  for (const bool on_blocks : {false, true}) {
    const Schedule s({sums});
    const Axis part = s[sums].split_parts(sums.axis(1), 16).first;
    on_blocks ? s[sums].gpu_blocks(part) : s[sums].gpu_blocks(sums.axis(0)).gpu_threads(part);
    EXPECT_TRUE(matches_reference_on_gpu(s, {x, sums}));
  }
}

Tensor histogram(const Tensor& keys, DType type, const std::function<Expr(Expr, Expr)>& combine, Algebra algebra) {
  const auto update = [&](const Expr& i) { return Update{{cast(i64, keys(i)) % 5}, cast(type, keys(i))}; };
  return scatter(op::full({5}, 1, type), keys.shape(), update, {combine, algebra}, "counts");
}

TEST(Gpu, ACommutativeScatterIsAtomic) {
  const Tensor keys = placeholder({300}, u8, "keys");
  const auto add = [](const Expr& a, const Expr& b) { return a + b; };
  const auto greater = [](const Expr& a, const Expr& b) { return max(a, b); };
  for (const auto& [counts, instruction] : {std::pair(histogram(keys, f32, add, Algebra::commutative), "add.f32"),
                                            {histogram(keys, i64, greater, Algebra::commutative), "max.s64"},
                                            {histogram(keys, f64, greater, Algebra::commutative), "cas.b64"}}) {
    const Schedule s({counts});
    spread(s[counts], 64);
    EXPECT_TRUE(matches_reference_on_gpu(s, {keys, counts}));
    EXPECT_THAT(ptx_of(s, {keys, counts}), ::testing::ContainsRegex(std::string("atom.*") + instruction));
  }
}

TEST(Gpu, AFailedCheckStopsTheKernelWithItsIndex) {
  const Tensor table = placeholder({10}, i64, "table"), indices = placeholder({64}, i64, "indices");
  const Tensor first = compute({64}, [&](const Expr& i) { return table(indices(i)); }, "first");
  const Tensor second = compute({64}, [&](const Expr& i) { return first(63 - i) + 1; }, "second");
  for (const bool shares_a_launch : {false, true}) {
    const Schedule s({second});
    spread(s[second], 64);
    s[first].gpu_threads(first.axis(0));
    if (shares_a_launch) s[first].compute_at(s[second], s[second].loops()[0]);
    const Kernel kernel = build(s, {table, indices, second}, simulated);
    const Array chosen({64}, i64), result({64}, i64);
    chosen.values<int64_t>()[41] = 12;
    EXPECT_REFUSED(kernel(counting(i64, {10}), chosen, result), "12", "table");
    chosen.values<int64_t>()[41] = 9;
    kernel(counting(i64, {10}), chosen, result);
    EXPECT_EQ(result.values<int64_t>()[22], 10);
  }
}

TEST(Gpu, TheFunctionsOfF64AgreeWithTheCLibrary) {
  std::vector<double> points{0,   -0.0, 1,      -1,    2,   3,   0.5,      -0.25,     1e-310, 1e-20,
                             5.9, 27.3, -700.5, 709.7, 800, 1e9, INFINITY, -INFINITY, NAN};
  for (int k = 1; k < 40; ++k) points.push_back(std::sin(k) * k * 0.37);
  const auto count = std::ssize(points);
  const Tensor x = placeholder({count}, f64, "x");
  const auto all = [&](const Expr& i, const Expr& j) {
    return Tuple{exp(x(i)), log(x(i)), tanh(x(i)),      erf(x(i)),  sigmoid(x(i)),
                 sin(x(i)), cos(x(i)), pow(x(i), x(j)), x(i) % x(j)};
  };
  std::vector<Tensor> arguments = compute_tuple({count, count}, all);
  const Schedule s(arguments);
  arguments.insert(arguments.begin(), x);
  const Given given{.inputs = {{x, vector_of(f64, points)}}};
  const std::vector<Array> on_cpu = arrays_for(arguments, given), on_gpu = arrays_for(arguments, given);
  build(s, arguments).run(on_cpu);
  build(s, arguments, {.strict_floats = true, .device = Device::simulated}).run(on_gpu);
  for (size_t k = 1; k < arguments.size(); ++k) {
    const std::vector<double> expected = numbers_of(on_cpu[k]), found = numbers_of(on_gpu[k]);
    for (size_t n = 0; n < expected.size(); ++n) {
      const bool is_same = found[n] == expected[n] || (std::isnan(found[n]) && std::isnan(expected[n]));
      ASSERT_TRUE(is_same || std::abs(found[n] - expected[n]) <= 1e-14 * std::abs(expected[n]) + 1e-323)
          << "function " << k << " of " << points[n / count] << ", " << points[n % count] << ": " << found[n]
          << ", not " << expected[n];
    }
  }
}

Tensor product_for_tensor_cores(const Tensor& a, const Tensor& b, bool is_relaxed = true) {
  const Axis k = reduce_axis(a.shape()[1], "k");
  const DType wide = is_float(a.dtype()) ? f32 : i32;
  return compute(
      {a.shape()[0], b.shape()[1]},
      [&](const Expr& i, const Expr& j) {
        return sum(
            wide == f32 && is_relaxed ? relaxed_mul(a(i, k), b(k, j)) : cast(wide, a(i, k)) * cast(wide, b(k, j)), {k});
      },
      "c");
}

// Two warps for each block, straight from global memory.
Schedule on_tensor_cores(const Tensor& c, DType factors) {
  const Schedule s({c});
  const auto [block, columns, rows, j] = s[c].tile(c.axis(0), c.axis(1), 32, 8);
  const auto [warp, i] = s[c].split(rows, 16);
  const auto [step, k] = s[c].split(s[c].reduce_axis(0), 32 / byte_size(factors));
  s[c].reorder({block, columns, warp, step, i, j, k})
      .gpu_blocks(block)
      .gpu_threads(warp)
      .tensorize(i, tensor_core(factors));
  return s;
}

TEST(Gpu, TensorCoresTakeWholeAndPartialTiles) {
  for (const DType factors : {f16, bf16, i8}) {
    const Tensor a = placeholder({37, 70}, factors, "a"), b = placeholder({70, 21}, factors, "b");
    const Tensor c = product_for_tensor_cores(a, b);
    const Schedule s = on_tensor_cores(c, factors);
    EXPECT_TRUE(matches_reference_on_gpu(s, {a, b, c}));
    EXPECT_THAT(ptx_of(s, {a, b, c}), HasSubstr("mma.sync.aligned.m16n8k"));
    Schedule replayed({c});
    replayed.replay(Trace::from_text(s.trace().to_text()));
    EXPECT_EQ(gpu_loops_of(replayed, {a, b, c}), gpu_loops_of(s, {a, b, c}));
  }
}

TEST(Gpu, TensorCoresNeedTheDefinitionsLeaveToRound) {
  const Tensor a = placeholder({32, 32}, f16, "a"), b = placeholder({32, 32}, f16, "b");
  const Tensor exact = product_for_tensor_cores(a, b, false), relaxed = product_for_tensor_cores(a, b);
  EXPECT_REFUSED(gpu_loops_of(on_tensor_cores(exact, f16), {a, b, exact}), "relaxed_f32");
  EXPECT_REFUSED(lower(on_tensor_cores(relaxed, f16), {a, b, relaxed}), "built for a CPU");
  EXPECT_REFUSED(tensor_core(f32), "tensor cores do not take f32");
}

class GpuRefusal : public ::testing::Test {
 protected:
  void lower_for_gpu(const BuildOptions& options = simulated) const { lower(s_, {x_, sums_}, options); }

  Tensor x_ = placeholder({64, 2048, 32}, f32, "x");
  Tensor doubled_ =
      compute(x_.shape(), [&](const Expr& i, const Expr& j, const Expr& k) { return x_(i, j, k) * 2; }, "doubled");
  Tensor sums_ = op::reduce_sum(doubled_, {2});
  Schedule s_{sums_};
  Stage stage_ = s_[sums_];
  Axis i_ = sums_.axis(0), j_ = sums_.axis(1), k_ = stage_.reduce_axis(0);
};

TEST_F(GpuRefusal, BlocksCannotShareAReduction) {
  stage_.gpu_blocks(k_);
  EXPECT_REFUSED(lower_for_gpu(), here(-1), "blocks would race", "rfactor");
}

TEST_F(GpuRefusal, ABlockHasAtMost1024Threads) {
  stage_.gpu_threads(j_);
  EXPECT_REFUSED(lower_for_gpu(), here(-1), "2048 threads");
}

TEST_F(GpuRefusal, BlocksAreOutsideThreads) {
  stage_.gpu_threads(i_).gpu_blocks(j_);
  EXPECT_REFUSED(lower_for_gpu(), "it is inside i0, which is gpu_threads");
}

TEST_F(GpuRefusal, LoopsOfOneKindAreNeighbours) {
  stage_.gpu_threads(stage_.split(i_, 2).second).gpu_threads(k_);
  EXPECT_REFUSED(lower_for_gpu(), "i1 stands between");
}

TEST_F(GpuRefusal, SharedMemoryHasItsArchitecturesCapacity) {
  const Axis half = stage_.split_parts(j_, 2).first;
  stage_.gpu_blocks(i_).gpu_blocks(half);
  s_[doubled_].compute_at(stage_, half).gpu_threads(doubled_.axis(2));
  EXPECT_REFUSED(lower_for_gpu({.device = Device::cuda, .gpu = "sm_86"}), here(-1),
                 "doubled makes 131072 bytes live together", "101376");
  lower_for_gpu({.device = Device::cuda, .gpu = "sm_90"});
  EXPECT_REFUSED(lower_for_gpu({.device = Device::cuda, .gpu = "sm_70"}), "sm_70", "sm_80");
}

TEST_F(GpuRefusal, ThreadsDoNotNest) {
  stage_.gpu_threads(i_);
  s_[doubled_].compute_at(stage_, j_).gpu_threads(doubled_.axis(2));
  EXPECT_REFUSED(lower_for_gpu(), here(-1), "would be inside");
}

TEST_F(GpuRefusal, AScopeMustSuitItsPlace) {
  const Tensor copy = s_.cache_read(doubled_, "shared", {sums_});
  EXPECT_REFUSED(lower_for_gpu(), "outside the blocks");
  stage_.gpu_threads(i_);
  s_[copy].compute_at(stage_, j_);
  EXPECT_REFUSED(lower_for_gpu(), here(-1), "each thread would compute all of it");
}

TEST_F(GpuRefusal, LocalElementsStayWithOneThread) {
  const Tensor copy = s_.cache_read(doubled_, "local", {sums_});
  stage_.gpu_blocks(i_).gpu_blocks(j_);
  s_[copy].compute_at(stage_, j_).gpu_threads(copy.axis(2));
  EXPECT_REFUSED(lower_for_gpu(), here(-1), "do not each stay with one thread");
  stage_.gpu_threads(k_);
  lower_for_gpu();
}

TEST_F(GpuRefusal, DirectivesAreForOneKindOfDevice) {
  EXPECT_REFUSED(lower_for_gpu({.checked = true, .device = Device::cuda}), "simulated device");
  stage_.gpu_blocks(i_);
  EXPECT_REFUSED(lower_for_gpu({}), here(-1), "built for a CPU");
  stage_.parallel(j_);
  EXPECT_REFUSED(lower_for_gpu(), here(-1), "built for a GPU");
}

TEST(Gpu, AnOrderedScatterCannotBeShared) {
  const Tensor keys = placeholder({300}, u8, "keys");
  const Tensor last =
      histogram(keys, i32, [](const Expr& /*old*/, const Expr& value) { return value; }, Algebra::sequential);
  const Schedule s({last});
  spread(s[last], 64);
  EXPECT_REFUSED(gpu_loops_of(s, {keys, last}), "their order matters");
}

}  // namespace
}  // namespace taut::test
