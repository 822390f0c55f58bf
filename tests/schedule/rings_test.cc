// Stages that are filled ahead of their readers, by their own loops or by a copy engine.
#include "codegen/build.h"
#include "lower/passes.h"
#include "lower/program.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

// B = A + 1 reads A through a cache that holds four rows at a time.
struct StagedRows {
  explicit StagedRows(const Expr& rows = 10) : a(placeholder({rows, 6}, f32, "A")) {
    s[staged].compute_at(s[b], outer);
  }

  Tensor a, b = plus_one(a, "B");
  Schedule s{b};
  Tensor staged = s.cache_read(a, "local", {b});
  Axis outer = s[b].split(b.axis(0), 4).first;
  std::vector<Tensor> arguments{a, b};
};

// The starts and waits of one run, as in "s0 s1 w0".
std::string order_of_calls(const StagedRows& g) {
  std::string order;
  const SimulatedCopyEngine real;
  const auto start = [&](const Transfer& transfer) {
    const int64_t ticket = real.start(transfer);
    order += " s" + std::to_string(ticket);
    return ticket;
  };
  g.s[g.staged].copy_with(CopyEngine("logged", start, [&](int64_t ticket) {
    order += " w" + std::to_string(ticket);
    real.wait(ticket);
  }));
  result_of(g.s, g.arguments);
  return order.substr(1);
}

TEST(RingBuffer, StartsEachTransferOneLessThanItsCopiesAhead) {
  const StagedRows g;
  EXPECT_EQ(order_of_calls(g), "s0 w0 s1 w1 s2 w2");
  g.s[g.staged].ring_buffer(2);
  EXPECT_EQ(order_of_calls(g), "s0 s1 w0 s2 w1 w2");
  g.s[g.staged].ring_buffer(5);
  EXPECT_EQ(order_of_calls(g), "s0 s1 s2 w0 w1 w2");
}

TEST(RingBuffer, ComputesEachElementOnceForAnyNumberOfIterations) {
  const Expr n = size_var("n");
  const StagedRows g(n);
  g.s[g.staged].ring_buffer(3).pad_storage(g.staged.axis(1), 8);
  for (const int64_t rows : {0, 3, 21}) {
    EXPECT_TRUE(matches_reference(g.s, g.arguments, {.sizes = {{n, rows}}}));
    EXPECT_EQ(evaluations_of(g.s, g.arguments, g.staged, {.sizes = {{n, rows}}}), rows * 6);
  }
}

TEST(RingBuffer, CountsEveryAlignedCopyAgainstACapacity) {
  StagedRows g;
  g.s[g.staged].ring_buffer(2);
  g.s.declare_scope("local", {.capacity = 256, .alignment = 64});
  EXPECT_EQ(held_by(g.s, g.staged), 64);
  EXPECT_THAT(printed(explain(g.s)), HasSubstr("a ring of 2 copies along B.i0_outer"));
  EXPECT_TRUE(matches_reference(g.s, g.arguments));
  g.s[g.staged].ring_buffer(3);
  EXPECT_REFUSED(lower(g.s, g.arguments), "holds 256 bytes, but 384", "in 3 copies", "split B.i0_inner");
}

TEST(RingBuffer, MayReadAnotherThatIsAsFarAhead) {
  for (const int64_t copies : {2, 3}) {
    StagedRows g(30);
    const SimulatedCopyEngine engine;
    const Tensor near = g.s.cache_read(g.staged, "near", {g.b});
    g.s[g.staged].copy_with(engine).ring_buffer(3);
    g.s[near].compute_at(g.s[g.b], g.outer).copy_with(engine).ring_buffer(copies);
    EXPECT_TRUE(matches_reference(g.s, g.arguments));
    EXPECT_EQ(engine.in_flight(), 0);
  }
}

TEST(RingBuffer, RefusesWhatHasNoNextCopy) {
  const StagedRows g;
  EXPECT_REFUSED(g.s[g.staged].ring_buffer(1), here(), "from 2 to");
  EXPECT_REFUSED(g.s[g.b].ring_buffer(2), here(), "an output");
  g.s[g.staged].ring_buffer(2).store_root();
  EXPECT_REFUSED(lower(g.s, g.arguments), here(-1), "sliding window");
}

// The bursts and the counts of the levels of each transfer that copies A(0..5, 1..4, 0..7) of 5 x 5 x 7.
std::vector<std::vector<int64_t>> descriptors(int max_levels, bool pads_rows) {
  const Tensor a = placeholder({5, 5, 7}, i16, "A");
  const Tensor b = compute({5, 3, 7}, [&](Expr i, Expr j, Expr k) { return a(i, j + 1, k); }, "B");
  Schedule s({b});
  const Tensor staged = s.cache_read(a, "local", {b});
  const SimulatedCopyEngine engine("dma", {.max_levels = max_levels});
  s[staged].copy_with(engine).storage_align(staged.axis(1), pads_rows ? 8 : 1, 0);
  EXPECT_EQ(result_of(s, {a, b}), numbers_of(reference_of(b)));
  std::vector<std::vector<int64_t>> all;
  for (const Transfer& transfer : engine.transfers()) {
    all.push_back({transfer.burst_elements});
    for (const Transfer::Level& level : transfer.levels) all.back().push_back(level.count);
  }
  return all;
}

TEST(CopyEngine, GetsAsFewDescriptorsAsItsLevelsAllow) {
  using Counts = std::vector<int64_t>;
  EXPECT_EQ(descriptors(1, false), std::vector(1, Counts{21, 5}));
  EXPECT_EQ(descriptors(0, false), std::vector(5, Counts{21}));
  EXPECT_EQ(descriptors(2, true), std::vector(1, Counts{7, 5, 3}));
  EXPECT_EQ(descriptors(1, true), std::vector(3, Counts{7, 5}));
}

TEST(CopyEngine, GathersRowsAndIsWaitedForWhenAnIndexFails) {
  const Tensor table = placeholder({500, 6}, f32, "T"), rows = placeholder({8}, i32, "R");
  const Tensor out = compute({8, 6}, [&](Expr i, Expr j) { return table(rows(i), j); }, "out");
  Schedule s({out});
  const SimulatedCopyEngine engine;
  const Tensor staged = s.cache_read(table, "local", {out});
  s[staged].compute_at(s[out], s[out].split(out.axis(0), 2).first).copy_with(engine).ring_buffer(2);
  const Given given{.inputs = {{rows, vector_of(i32, {7, 499, 0, 7, 3, 2, 1, 40})}}};
  EXPECT_EQ(result_of(s, {table, rows, out}, given), numbers_of(reference_of(out, given)));
  EXPECT_THAT(engine.transfers(), testing::AllOf(testing::SizeIs(8), Each(Field(&Transfer::burst_elements, 6))));
  EXPECT_REFUSED(result_of(s, {table, rows, out}, {.inputs = {{rows, vector_of(i32, {1, 500, 2, 3, 4, 5, 6, 7})}}}),
                 "500");
  EXPECT_EQ(engine.in_flight(), 0);
}

TEST(CopyEngine, ThatThrowsFailsTheCallAndIsNotExported) {
  const StagedRows g;
  const auto start = [](const Transfer& /*transfer*/) -> int64_t { throw std::runtime_error("the queue is full"); };
  g.s[g.staged].copy_with(CopyEngine("dma", start, [](int64_t /*ticket*/) {}));
  EXPECT_REFUSED(result_of(g.s, g.arguments), "the copy engine dma failed: the queue is full");
  EXPECT_REFUSED(export_kernel(g.s, g.arguments, testing::TempDir() + "k.o"), "the copy engine dma", "exported");
  EXPECT_REFUSED(CopyEngine("dma", start, nullptr), here(), "no function to wait");
  EXPECT_REFUSED(SimulatedCopyEngine("dma", {.max_levels = -1}), here(), "-1 levels");
  g.s[g.staged].unroll(g.staged.axis(1));
  EXPECT_REFUSED(lower(g.s, g.arguments), "loops that the engine replaces");
}

// No schedule reads before a wait, so this takes the waits out of a lowered program.
TEST(CopyEngine, CheckedKernelFailsOnAReadBeforeItsWait) {
  const StagedRows g;
  g.s[g.staged].copy_with(SimulatedCopyEngine());
  const auto program = std::make_shared<detail::LoopProgram>(*lower(g.s, g.arguments).shared());
  program->body = check_accesses(rewrite_bottom_up(program->body, [](const detail::Stmt& stmt) {
    const auto* call = stmt.as<detail::CallRoutine>();
    return call && call->timing == detail::CallRoutine::Timing::waits ? detail::Stmt() : stmt;
  }));
  program->host = {};
  program->units.clear();
  program->labels.clear();
  outline_units(*program, {});
  EXPECT_THAT([&] { detail::compile(Program(program)).run(arrays_for(g.arguments)); },
              testing::ThrowsMessage<InternalError>(HasSubstr("of A.local is read before it is written")));
}

class SimulatedEngine : public ::testing::Test {
 protected:
  int64_t start(const int32_t& from, int32_t& to) const { return engine.start({&from, &to, sizeof(int32_t)}); }

  SimulatedCopyEngine engine;
  std::array<int32_t, 4> source{1, 2, 3, 4}, destination{};
};

TEST_F(SimulatedEngine, CompletesLateAndOutOfOrder) {
  for (size_t k = 0; k < 4; ++k) start(source[k], destination[k]);
  EXPECT_THAT(destination, Each(-1));
  engine.wait(0);
  EXPECT_THAT(destination, ElementsAre(1, 2, -1, 4));
  EXPECT_EQ(engine.in_flight(), 3);
}

TEST_F(SimulatedEngine, FailsIfEitherEndIsUsedBeforeTheWait) {
  for (size_t k = 0; k < 2; ++k) start(source[k], destination[k]);
  EXPECT_REFUSED(start(destination[0], destination[2]), "transfer 0 is read before its wait");
  EXPECT_REFUSED(start(source[2], destination[1]), "transfer 1 is written before its wait");
  source[0] = 9;
  destination[1] = 9;
  EXPECT_REFUSED(engine.wait(0), "the source of transfer 0 is written");
  EXPECT_REFUSED(engine.wait(1), "the destination of transfer 1 is written");
  EXPECT_REFUSED(engine.wait(1), "not in flight");
}

}  // namespace
}  // namespace taut::test
