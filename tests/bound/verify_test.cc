// verify_bounds proves sound plans, and catches plans that were damaged on purpose.
#include "bound/plan.h"
#include "tests/support/bound_cases.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::Op;
using detail::RegionData;

// Infers the bounds of a hard case, and changes the region of its producer.
Verification verify_damaged(std::string_view name, const std::function<void(RegionData&)>& damage) {
  const BoundProgram program = bound_case(name).program();
  const Bounds bounds = infer_bound(program.schedule);
  for (detail::Realization& realization : std::const_pointer_cast<detail::Plan>(bounds.shared())->realizations) {
    if (realization.stage->definition == program.producer.shared()) damage(realization.region);
  }
  return verify_bounds(bounds);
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

TEST(VerifyBounds, SaysWhenItRunsOutOfOperations) {
  const Verification verification = verify_bounds(bound_case("roll").program().schedule, {.operation_limit = 10});
  EXPECT_THAT(verification.counterexamples, ElementsAre());
  EXPECT_THAT(printed(verification), HasSubstr("undecided: whether P("));
  EXPECT_THAT(verification.undecided, Each(HasSubstr("isl ran out of operations")));
}

}  // namespace
}  // namespace taut::test
