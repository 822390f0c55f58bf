// Every hard case gives the right values and computes exactly what is read, and all but one hold no more.
#include <set>

#include "tests/support/bound_cases.h"
#include "tests/support/testing.h"

namespace taut::test {

void PrintTo(const BoundCase& hard, std::ostream* out) { *out << hard.name; }

namespace {

// Where a box would be larger than a slot per read. Slots elsewhere would hide a weak simplifier.
const std::set<std::string> needs_slots{"reshape_reorder_misaligned",
                                        "unflatten_reorder",
                                        "reshape_coprime_tiles",
                                        "reshape_columns",
                                        "fuse_split_across_rows",
                                        "fuse_split_reorder",
                                        "split_reorder_inner_outside",
                                        "stride_two",
                                        "dilated_window",
                                        "diagonal",
                                        "roll",
                                        "two_distant_reads",
                                        "stencil_over_reshape",
                                        "stencil_fuse_split",
                                        "gather_rows"};

// The one case that holds more than it reads. Its last strip reads a trapezium, and holds the box round that.
constexpr std::string_view held_as_a_box = "causal_triangle";
constexpr int64_t box_round_the_trapezium = int64_t{64} * 256;

TEST(HardCases, AreThirtyOneOfWhichThirtyHoldExactlyWhatIsRead) {
  const auto holds_what_is_read = [](const BoundCase& hard) {
    const BoundProgram program = hard.program();
    return held_by(program.schedule, program.producer) == hard.ideal.held;
  };
  EXPECT_EQ(bound_cases().size(), 31);
  EXPECT_EQ(std::ranges::count_if(bound_cases(), holds_what_is_read), 30);
}

using HardCase = ::testing::TestWithParam<BoundCase>;

TEST_P(HardCase, IsRightAndWastesNothing) {
  const BoundCase& hard = GetParam();
  const auto [s, arguments, p, c] = hard.program();
  EXPECT_EQ(held_by(s, p), hard.name == held_as_a_box ? box_round_the_trapezium : hard.ideal.held);
  EXPECT_EQ(is_box(s, p), !needs_slots.contains(hard.name)) << infer_bound(s);
  EXPECT_THAT(verify_bounds(s).counterexamples, ElementsAre());

  for (const bool checked : {false, true}) {
    const std::vector<Array> arrays = arrays_of({s, arguments, p, c});
    const Kernel kernel = build(s, arguments, {.checked = checked});
    kernel.run(arrays);
    EXPECT_EQ(checksum_of(arrays.back()), hard.checksum);
    if (!checked) continue;
    EXPECT_EQ(evaluations_in(kernel, p), hard.ideal.computed);
  }
}

INSTANTIATE_TEST_SUITE_P(Bounds, HardCase, ::testing::ValuesIn(bound_cases()), ::testing::PrintToStringParamName());

TEST(WrappedTile, EachStageOfAThreeTapChainHoldsTwoMoreThanTheNext) {
  const Tensor a = placeholder({12, 50}, DType::i32, "A");
  std::vector<Tensor> chain{plus_one(a, "P")};
  const auto at = [&](const Expr& flat) { return chain.back()(min(flat, 599) / 50, min(flat, 599) % 50); };
  for (const char* name : {"Q", "R", "S"}) {
    chain.push_back(compute(
        {12, 50}, [&](Expr i, Expr j) { return at(i * 50 + j) + at(i * 50 + j + 1) + at(i * 50 + j + 2); }, name));
  }
  const Tensor out = chain.back();
  Schedule s({out});
  const Axis tile = s[out].split(s[out].fuse({out.axis(0), out.axis(1)}), 16).first;
  for (const Tensor& stage : {chain[0], chain[1], chain[2]}) s[stage].compute_at(s[out], tile);

  EXPECT_EQ(held_by(s, chain[2]), 18);
  EXPECT_EQ(held_by(s, chain[1]), 20);
  EXPECT_EQ(held_by(s, chain[0]), 22);
  EXPECT_TRUE(matches_reference(s, {a, out}));
}

TEST(WrappedTile, EachStageOfAChainOfWindowsOverAReshapeHoldsTwoMoreThanTheNext) {
  const Tensor a = placeholder({12, 50}, DType::i32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor flat = op::reshape(p, {600});
  const Tensor q = window_sums(flat, 3, "Q");
  const Tensor r = window_sums(q, 3, "R");
  const Tensor out = window_sums(r, 3, "S");
  Schedule s({out});
  const Axis tile = s[out].split(out.axis(0), 16).first;
  s[flat].compute_inline();
  for (const Tensor& stage : {p, q, r}) s[stage].compute_at(s[out], tile);

  EXPECT_EQ(held_by(s, r), 18);
  EXPECT_EQ(held_by(s, q), 20);
  EXPECT_EQ(held_by(s, p), 22);
  EXPECT_TRUE(matches_reference(s, {a, out}));
}

}  // namespace
}  // namespace taut::test
