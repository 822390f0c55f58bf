// What a schedule refuses: at the call if that can see the fault, and else once it is finished.
#include "tests/support/testing.h"

// The call is refused with its own line and a hint, and leaves the schedule `s` as it was.
#define EXPECT_CALL_REFUSED(call, ...)                   \
  do {                                                   \
    const std::string before = printed(s);               \
    EXPECT_REFUSED(call, here(), "hint: ", __VA_ARGS__); \
    EXPECT_EQ(printed(s), before);                       \
  } while (false)

namespace taut::test {
namespace {

using enum DType;

// B = A + 1; C = B B; D copies C.
class Refusal : public ::testing::Test {
 protected:
  Tensor a = placeholder({8, 8}, f32, "A"), b = plus_one(a, "B"), c = matrix_product(b, b, "C"), d = copy_of(c, "D");
  Schedule s{d};
  Axis i = c.axis(0), j = c.axis(1), k = c.reduce_axis(0);
};
using AtTheCall = Refusal;
using WhenFinished = Refusal;

TEST_F(AtTheCall, OutputsMustBeComputed) {
  EXPECT_CALL_REFUSED(Schedule({a}), "A", "input");
  EXPECT_CALL_REFUSED(Schedule(std::vector<Tensor>()), "no outputs");
  EXPECT_CALL_REFUSED(Schedule({Tensor()}), "null");
}

TEST_F(AtTheCall, TensorMustBelongToTheGraph) { EXPECT_CALL_REFUSED(s[plus_one(a, "stranger")], "stranger"); }

TEST_F(AtTheCall, FactorMustBePositive) {
  EXPECT_CALL_REFUSED(s[c].split(i, 0), "C.split(i0, 0)", "positive");
  EXPECT_CALL_REFUSED(s[c].split_parts(i, -2), "-2", "positive");
  EXPECT_CALL_REFUSED(s[c].tile(i, j, 4, 0), "positive");
  EXPECT_CALL_REFUSED(s[c].split(i, INT64_MAX), "limit");
}

TEST_F(AtTheCall, AxisMustBeALoopOfTheStage) {
  EXPECT_CALL_REFUSED(s[c].split(b.axis(0), 2), "belongs to B", "loops of C: i0, i1, k");
  EXPECT_CALL_REFUSED(s[c].reorder({j, i, d.axis(0)}), "belongs to D");
  EXPECT_CALL_REFUSED(s[c].vectorize(reduce_axis(4, "loose")), "loose");
  EXPECT_CALL_REFUSED(s[c].unroll(Axis()), "null");
  EXPECT_CALL_REFUSED(s[a].parallel(a.axis(0)), "input");
  EXPECT_CALL_REFUSED(s[c].reduce_axis(1), "C");
}

TEST_F(AtTheCall, AxisMustNotBeSplitOrFusedAlready) {
  s[c].split(k, 2);
  s[c].fuse({i, j});
  EXPECT_CALL_REFUSED(s[c].split(k, 2), "already split", "k_outer", "k_inner");
  EXPECT_CALL_REFUSED(s[b].compute_at(s[c], j), "already fused");
}

TEST_F(AtTheCall, AxisIsNamedOnce) {
  EXPECT_CALL_REFUSED(s[c].reorder({j, i, j}), "twice");
  EXPECT_CALL_REFUSED(s[c].tile(i, i, 2, 2), "twice");
  EXPECT_CALL_REFUSED(s[c].reorder_storage({i, i}), "twice");
}

TEST_F(AtTheCall, FusedLoopsAreAdjacentAndOfOneKind) {
  EXPECT_CALL_REFUSED(s[c].fuse({i}), "two or more");
  EXPECT_CALL_REFUSED(s[c].fuse({j, i}), "not directly inside", "reorder");
  EXPECT_CALL_REFUSED(s[c].fuse({i, j, k}), "reduction loop");
}

TEST_F(AtTheCall, MarkedLoopStaysAsItIs) {
  s[c].vectorize(j);
  EXPECT_CALL_REFUSED(s[c].split(j, 2), "already vectorized");
  EXPECT_CALL_REFUSED(s[c].fuse({i, j}), "already vectorized");
  EXPECT_CALL_REFUSED(s[c].parallel(j), "already vectorized");
}

TEST_F(AtTheCall, ReductionLoopCannotShiftItsTail) {
  EXPECT_CALL_REFUSED(s[c].split(k, 3, {.tail = Tail::shift}), "twice");
}

TEST_F(AtTheCall, StageAttachesToAnotherOfItsSchedule) {
  EXPECT_CALL_REFUSED(s[c].compute_at(s[c], i), "itself");
  EXPECT_CALL_REFUSED(s[b].compute_at(Schedule({d})[c], i), "same schedule");
  EXPECT_CALL_REFUSED(s[b].store_at(s[c], d.axis(0)), "belongs to D");
}

TEST_F(AtTheCall, ArgumentsAreTheCallersToLayOut) {
  EXPECT_CALL_REFUSED(s[a].compute_at(s[b], b.axis(0)), "input", "cache_read");
  EXPECT_CALL_REFUSED(s[d].reorder_storage({d.axis(1), d.axis(0)}), "output", "cache_write");
  EXPECT_CALL_REFUSED(s[d].pad_storage(d.axis(0), 16), "output");
  EXPECT_CALL_REFUSED(s[d].set_buffer_size(64), "output");
}

TEST_F(AtTheCall, LayoutMustBePossible) {
  EXPECT_CALL_REFUSED(s[c].storage_align(k, 4, 0), "not an axis of the tensor");
  EXPECT_CALL_REFUSED(s[c].storage_align(i, 0, 0), "positive");
  EXPECT_CALL_REFUSED(s[c].storage_align(i, 4, 4), "offset");
  EXPECT_CALL_REFUSED(s[c].pad_storage(i, 0), "positive");
  EXPECT_CALL_REFUSED(s[c].pad_storage(i, 4, a(0, 0)), "constant");
  EXPECT_CALL_REFUSED(s[c].set_buffer_size(-1), "negative");
  EXPECT_CALL_REFUSED(s.declare_scope("local", {.alignment = 24}), "power of two");
  EXPECT_CALL_REFUSED(s.declare_scope("local", {.capacity = -1}), "negative");
}

TEST_F(AtTheCall, CacheReadNeedsDirectReaders) {
  EXPECT_CALL_REFUSED(s.cache_read(a, "local", {}), "no reader");
  EXPECT_CALL_REFUSED(s.cache_read(a, "local", {b, c}), "C does not read A");
}

TEST_F(AtTheCall, CacheWriteNeedsTheReductionLoopsInnermost) {
  EXPECT_CALL_REFUSED(s.cache_write(a, "local"), "A");
  s[c].reorder({k, j});
  EXPECT_CALL_REFUSED(s.cache_write(c, "local"), "interleaved");
}

TEST_F(AtTheCall, RfactorNeedsAReductionLoopOfFixedExtent) {
  EXPECT_CALL_REFUSED(s.rfactor(c, j), "reduction");
  const Tensor prefix = compute({8}, [&](Expr row) {
    const Axis column = reduce_axis(row);
    return sum(a(row, column), {column});
  });
  s = Schedule({prefix});
  EXPECT_CALL_REFUSED(s.rfactor(prefix, prefix.reduce_axis(0)), "depends on");
}

TEST_F(WhenFinished, OnlyTheLastStateOfAScheduleCounts) {
  s[b].compute_at(s[d], d.axis(0));
  EXPECT_REFUSED(infer_bound(s), here(-1), "does not enclose every reader", "by C");
  s[c].compute_at(s[d], d.axis(1));
  EXPECT_TRUE(matches_reference(s, {a, d}));
}

TEST_F(WhenFinished, LowerAndBuildJudgeAsInferBoundDoes) {
  s[c].compute_at(s[b], b.axis(0));
  EXPECT_REFUSED(lower(s, {a, d}), here(-1), "legal places are root, D.i0, D.i1");
  EXPECT_REFUSED(build(s, {a, d}), here(-2), "legal places are root, D.i0, D.i1");
}

TEST_F(WhenFinished, StorageMustEncloseTheComputation) {
  s[b].compute_at(s[c], i).store_at(s[c], j);
  EXPECT_REFUSED(infer_bound(s), here(-1), "does not enclose");
}

TEST_F(WhenFinished, NothingAttachesInsideAVectorizedLoop) {
  s[b].compute_at(s[c], k);
  s[c].vectorize(j);
  EXPECT_REFUSED(infer_bound(s), here(-2), "vectorized");
}

TEST_F(WhenFinished, VectorizedLoopHoldsNoVectorizedOrParallelOne) {
  Schedule threads = s;
  s[c].vectorize(i).vectorize(j);
  EXPECT_REFUSED(infer_bound(s), here(-1), "inside the vectorized loop");
  threads[c].vectorize(i).parallel(j);
  EXPECT_REFUSED(infer_bound(threads), here(-1), "inside the vectorized loop");
}

TEST_F(WhenFinished, ReductionCannotBeInlined) {
  s[c].compute_inline();
  EXPECT_REFUSED(infer_bound(s), here(-1), "reduction");
}

TEST_F(WhenFinished, DirectiveOnAnInlinedStageIsNotIgnored) {
  const auto inline_after = [&](const std::function<void(const Stage&)>& direct) {
    const Schedule copy = s;
    direct(copy[b]);
    copy[b].compute_inline();
    infer_bound(copy);
  };
  EXPECT_REFUSED(inline_after([&](const Stage& stage) { stage.split(b.axis(0), 2); }), here(), "inlined");
  EXPECT_REFUSED(inline_after([&](const Stage& stage) { stage.parallel(b.axis(0)); }), here(), "inlined");
  EXPECT_REFUSED(inline_after([&](const Stage& stage) { stage.storage_align(b.axis(0), 2, 0); }), here(), "inlined");
  EXPECT_REFUSED(inline_after([&](const Stage& stage) { stage.set_buffer_size(2); }), here(), "inlined");
  EXPECT_REFUSED(inline_after([&](const Stage& stage) { stage.store_root(); }), here(), "inlined");
  EXPECT_REFUSED(inline_after([&](const Stage& stage) { stage.keep_box(); }), here(), "inlined");
}

TEST_F(WhenFinished, InlinedStageHasNoLoopToAttachTo) {
  const Tensor cache = s.cache_read(a, "local", {b});
  s[cache].compute_at(s[b], b.axis(0));
  s[b].compute_inline();
  EXPECT_REFUSED(infer_bound(s), here(-2), "legal places");
}

TEST_F(WhenFinished, MisspeltScopeIsNotIgnored) {
  s.cache_read(a, "local", {b});
  s.declare_scope("lcoal", {.capacity = 64});
  EXPECT_REFUSED(infer_bound(s), here(-1), "lcoal");
}

TEST(Marks, VectorizeAndUnrollNeedAConstantExtent) {
  const auto [a, b, c] = Chain({size_var("n")});
  for (const auto mark : {&Stage::vectorize, &Stage::unroll}) {
    const Schedule s({c});
    (s[c].*mark)(c.axis(0), Location::current());
    EXPECT_REFUSED(lower(s, {a, c}), here(-1), "constant", "split");
  }
}

// The last value that is not 0.
Tensor last_nonzero(Algebra algebra) {
  const Tensor a = constant(counting(i32, {16}));
  const Axis k = reduce_axis(16, "k");
  const Reducer last(0, [](Expr kept, Expr next) { return select(next != 0, next, kept); }, algebra);
  return compute({}, [&] { return reduce(last, a(k), {k}); }, "last");
}

TEST(Order, OnlyACommutativeReducerMayHaveItsLoopsReordered) {
  for (const Algebra algebra : {Algebra::sequential, Algebra::associative}) {
    const Tensor last = last_nonzero(algebra);
    Schedule s({last});
    const auto [outer, inner] = s[last].split(last.reduce_axis(0), 4);
    EXPECT_CALL_REFUSED(s.rfactor(last, inner), "not declared");
    s[last].reorder({inner, outer});
    EXPECT_REFUSED(infer_bound(s), here(-1), "out of order");
    s[last].reorder({outer, inner});
    EXPECT_THAT(result_of(s, {last}), ElementsAre(15));
  }
}

TEST(Order, LanesOfAReducerThatDoesNotCommuteMustBeNeighbours) {
  const Tensor sequential = last_nonzero(Algebra::sequential);
  const Tensor associative = last_nonzero(Algebra::associative);
  const Schedule s({sequential});
  s[sequential].vectorize(sequential.reduce_axis(0));
  EXPECT_REFUSED(infer_bound(s), here(-1), "not declared associative");
  const Schedule t({associative});
  t[associative].vectorize(t[associative].split(associative.reduce_axis(0), 4).first);
  EXPECT_REFUSED(infer_bound(t), here(-1), "not declared commutative");
}

TEST(Order, UpdatesOfAScatterCannotRunAtOnce) {
  const Tensor places = placeholder({8}, i32, "places");
  const Tensor marked = scatter(placeholder({4}, i64), {8}, [&](Expr u) { return Update{{places(u)}, u}; });
  for (const auto mark : {&Stage::vectorize, &Stage::parallel}) {
    const Schedule s({marked});
    (s[marked].*mark)(marked.reduce_axis(0), Location::current());
    EXPECT_REFUSED(infer_bound(s), here(-1), "one element");
  }
}

TEST(ExternStage, TakesOnlyWholeDenseArrays) {
  const auto [a, b, c] = Chain({4, 4});
  const Tensor reversed = extern_stage({4, 4}, {f32}, {b}, reverse_elements, "reversed")[0];
  const Schedule padded({reversed});
  padded[b].storage_align(b.axis(0), 8, 0);
  EXPECT_REFUSED(infer_bound(padded), here(-1), "reversed", "dense");
  const Schedule inlined({reversed});
  inlined[b].compute_inline();
  EXPECT_REFUSED(infer_bound(inlined), here(-1), "reversed", "array");
}

}  // namespace
}  // namespace taut::test
