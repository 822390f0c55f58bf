// verify_bounds proves sound plans, and catches plans that were damaged on purpose.
#include "bound/plan.h"
#include "tests/support/bound_cases.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::Op;
using detail::RegionData;

// Infers the bounds of a program, and changes the region of its producer.
Verification verify_damaged(const BoundProgram& program, const std::function<void(RegionData&)>& damage) {
  const Bounds bounds = infer_bound(program.schedule);
  for (detail::Realization& realization : std::const_pointer_cast<detail::Plan>(bounds.shared())->realizations) {
    if (realization.stage->definition == program.producer.shared()) damage(realization.region);
  }
  return verify_bounds(bounds);
}

Verification verify_damaged(std::string_view hard_case, const std::function<void(RegionData&)>& damage) {
  return verify_damaged(bound_case(hard_case).program(), damage);
}

// C reads three rows of P, which slides along them.
BoundProgram window_of_three_rows(const Expr& height, const Expr& width) {
  const Tensor a = placeholder({height + 2, width}, DType::f32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor c = compute({height, width}, [&](Expr y, Expr x) { return p(y, x) + p(y + 1, x) + p(y + 2, x); }, "C");
  Schedule s({c});
  s[p].compute_at(s[c], c.axis(0)).store_root();
  return {s, {a, c}, p, c};
}

void add_to(Expr& e, int64_t amount) { e = detail::make(Op::add, {e, detail::integer(amount)}); }

TEST(VerifyBounds, ProvesEveryHardCase) {
  for (const BoundCase& hard : bound_cases()) {
    const Verification verification = verify_bounds(hard.program().schedule);
    EXPECT_TRUE(verification.proved()) << hard.name << ": " << verification;
    EXPECT_GE(verification.proved_reads, 1) << hard.name;
  }
}

TEST(VerifyBounds, ProvesTilesForAllSizes) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor a = placeholder({n + 1, m}, DType::f32, "A");
  const Tensor p = compute(a.shape(), [&](Expr i, Expr j) { return a(i, j) + 1; }, "P");
  const Tensor c = compute({n, m}, [&](Expr i, Expr j) { return p(i, j) + p(i + 1, j); }, "C");
  Schedule s({c});
  s[p].compute_at(s[c], s[c].split(c.axis(0), 8).first);
  EXPECT_EQ(printed(verify_bounds(s)), "2 reads proved\n");
}

TEST(VerifyBounds, NamesThePointThatLeavesARegionWhichIsTooSmall) {
  const Verification verification =
      verify_damaged("stencil_tiles", [](RegionData& region) { add_to(region.runs[0].dims[1].size, -1); });
  EXPECT_FALSE(verification.proved());
  EXPECT_EQ(verification.proved_reads, 0);
  ASSERT_THAT(verification.counterexamples, ElementsAre(HasSubstr("in C leaves the region on axis 1 at ")));
  // Only the last tap of the last column can fall outside.
  EXPECT_THAT(verification.counterexamples[0], HasSubstr(" = 31,"));
  EXPECT_THAT(printed(verification), HasSubstr("r1 = 2\n"));
}

TEST(VerifyBounds, CatchesSlotsThatHoldTheWrongElements) {
  EXPECT_THAT(verify_damaged("roll", [](RegionData& region) { add_to(region.runs[0].indices[0], 1); }).counterexamples,
              ElementsAre(HasSubstr("finds another element on axis 0")));
}

TEST(VerifyBounds, CatchesAGuardThatSkipsTooMuch) {
  const auto skip_the_diagonal = [](RegionData& region) {
    detail::Run& run = region.runs[0];
    run.guards.push_back(detail::make(Op::lt, {run.indices[1], run.indices[0]}));
  };
  EXPECT_THAT(verify_damaged("causal_triangle", skip_the_diagonal).counterexamples,
              ElementsAre(HasSubstr("is skipped by the guard")));
}

TEST(VerifyBounds, CatchesABufferThatIsTooSmall) {
  EXPECT_THAT(verify_damaged("stride_two", [](RegionData& region) { add_to(region.elements, -1); }).counterexamples,
              ElementsAre(HasSubstr("an element of P leaves its buffer")));
}

TEST(VerifyBounds, CatchesAReadThatWasForgotten) {
  EXPECT_THAT(
      verify_damaged("two_distant_reads", [](RegionData& region) { region.runs[1].uses.clear(); }).counterexamples,
      ElementsAre(HasSubstr("is served by no region")));
}

TEST(VerifyBounds, DoesNotProveAGatherOfTheWrongRows) {
  const Verification verification =
      verify_damaged("gather_rows", [](RegionData& region) { add_to(region.runs[0].indices[0], 1); });
  EXPECT_THAT(verification.undecided, ElementsAre(HasSubstr("depends on data")));
}

TEST(VerifyBounds, ProvesWhatAWindowSkipsForAllSizes) {
  EXPECT_EQ(printed(verify_bounds(window_of_three_rows(size_var("n"), 8).schedule)), "3 reads proved\n");
  EXPECT_EQ(printed(verify_bounds(window_of_three_rows(size_var("n"), size_var("m")).schedule)), "3 reads proved\n");
}

TEST(VerifyBounds, CatchesAWindowThatSkipsTooMuch) {
  const auto skip_one_more_row = [](RegionData& region) {
    detail::Run& run = region.runs[0];
    const Expr& row = run.dims[0].coordinate;
    run.reuses.at(0).fresh = detail::substitute(run.reuses[0].fresh, {{row, row - 1}});
  };
  EXPECT_THAT(verify_damaged(window_of_three_rows(10, 8), skip_one_more_row).counterexamples,
              ::testing::Contains(HasSubstr("is expected from an iteration that did not run")));
}

TEST(VerifyBounds, CatchesAWindowThatSkipsWhatNoIterationComputed) {
  const auto compute_only_at_first = [](RegionData& region) {
    detail::Reuse& reuse = region.runs[0].reuses.at(0);
    reuse.fresh = reuse.earlier.begin()->first == 0;
  };
  EXPECT_THAT(verify_damaged(window_of_three_rows(10, 8), compute_only_at_first).counterexamples,
              ::testing::Contains(HasSubstr("was not computed")));
}

TEST(VerifyBounds, CatchesAWindowThatIsFoldedTooTightly) {
  const auto fold_to_two_rows = [](RegionData& region) {
    const std::vector<detail::Dim>& dims = region.runs[0].dims;
    region.offsets[0] = ((dims[0].coordinate % 2) * 8) + dims[1].coordinate;
  };
  EXPECT_THAT(verify_damaged(window_of_three_rows(10, 8), fold_to_two_rows).counterexamples,
              ElementsAre(HasSubstr("has been overwritten")));
}

TEST(VerifyBounds, CatchesAScatterThatSkipsAnUpdateInItsRegion) {
  const Tensor a = placeholder({64}, DType::f32, "A");
  const Tensor h = scatter(op::full({8}, 0, DType::f32), {64}, [&](Expr p) { return Update{{p / 8}, a(p)}; }, {}, "H");
  const Tensor c = plus_one(h, "C");
  Schedule s({c});
  s[h].compute_at(s[c], c.axis(0));
  const auto drop_the_last = [](RegionData& region) { add_to(region.runs[0].updates.value().dims[0].size, -1); };
  EXPECT_THAT(verify_damaged({s, {a, c}, h, c}, drop_the_last).counterexamples,
              ElementsAre(HasSubstr("an update of H lands in the region, but is skipped")));
}

TEST(VerifyBounds, SaysWhenItRunsOutOfOperations) {
  const Verification verification = verify_bounds(bound_case("roll").program().schedule, {.operation_limit = 10});
  EXPECT_THAT(verification.counterexamples, ElementsAre());
  EXPECT_THAT(printed(verification), HasSubstr("undecided: whether P("));
  EXPECT_THAT(verification.undecided, Each(HasSubstr("isl ran out of operations")));
}

}  // namespace
}  // namespace taut::test
