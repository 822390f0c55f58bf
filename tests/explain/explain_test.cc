// The figures, the reasons and the page of an explanation.
#include "tests/support/bound_cases.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;

StageExplanation explain_producer(const BoundProgram& program, const ExplainOptions& options = {}) {
  return explain(program.schedule, options).stage(program.producer);
}

// C adds up three neighbours in P, which is computed for eight of them at a time.
BoundProgram three_taps(const Expr& n, const std::string& name = "P") {
  const Tensor a = placeholder({n + 2}, DType::f32, "A");
  const Tensor p = compute({n + 2}, [&](Expr i) { return a(i) + 1; }, name);
  const Axis tap = reduce_axis(3, name + "_tap");
  const Tensor c = compute({n}, [&](Expr i) { return sum(p(i + tap), {tap}); }, name + "_sums");
  Schedule s({c});
  s[p].compute_at(s[c], s[c].split(c.axis(0), 8).first);
  return {s, {a, c}, p, c};
}

TEST(Explain, CountsWhatEachHardCaseReallyReads) {
  for (const BoundCase& hard : bound_cases()) {
    const StageExplanation p = explain_producer(hard.program());
    EXPECT_FALSE(p.sampled) << hard.name;
    EXPECT_EQ(p.most_read, hard.ideal.held) << hard.name;
    EXPECT_EQ(p.read, hard.ideal.computed) << hard.name;
    EXPECT_EQ(p.depends_on_data, hard.name == "gather_rows") << hard.name;
  }
}

TEST(Explain, PrintsFiguresAndReasons) {
  EXPECT_EQ(printed(explain(three_taps(20).schedule)), R"(P at P_sums.i0_outer, 3 iterations
  holds 10; an iteration reads at most 10
  computes 26; the iterations read 26; recompute factor 1.18
  - a box of 10, from a tensor of 22
  - read 1 is P(i0_outer * 8 + i0_inner + P_tap) in P_sums
  - axis 0 holds 10 of 22, for read 1 over i0_inner < 8, P_tap < 3
P_sums at root
  holds 20; an iteration reads at most 20
  computes 20; the iterations read 20; recompute factor 1.00
  - an output, held whole: 20
)");
}

TEST(Explain, ShowsTheWasteOfABox) {
  const BoundProgram program = bound_case("stride_two").program();
  EXPECT_THAT(explain_producer(program).reasons, Contains(HasSubstr("axis 1 holds 8 slots")));
  program.schedule[program.producer].keep_box();
  const StageExplanation p = explain_producer(program);
  EXPECT_EQ(p.held, 15 * 15);
  EXPECT_EQ(p.computed, 49 * 15 * 15);
  EXPECT_DOUBLE_EQ(p.recompute_factor, 225.0 / 64);
  EXPECT_THAT(p.reasons, Contains(HasSubstr("axis 1 holds 15 of 112")));
}

TEST(Explain, CountsEachElementOfASlidingWindowOnce) {
  const BoundProgram program = three_taps(64);
  program.schedule[program.producer].store_root();
  const StageExplanation p = explain_producer(program);
  EXPECT_EQ(p.computed, 66);
  EXPECT_EQ(p.read, 80);
  EXPECT_EQ(p.recompute_factor, 1);
}

TEST(Explain, TakesValuesForSizes) {
  const Expr n = size_var("n");
  const BoundProgram program = three_taps(n);
  EXPECT_EQ(explain_producer(program, {.sizes = {{n, 20}}}).computed, 26);
  EXPECT_EQ(explain_producer(program, {.sizes = {{n, 0}}}).computed, 0);
  EXPECT_THAT(explain_as_html(program.schedule, {.sizes = {{n, 0}}}), HasSubstr("No picture"));
  EXPECT_REFUSED(explain(program.schedule), here(), "the size n has no value", ".sizes");
  EXPECT_REFUSED(explain(program.schedule, {.sizes = {{n, -1}}}), "cannot be -1");
  EXPECT_REFUSED(explain(program.schedule, {.sizes = {{n + 1, 4}}}), "no size_var");
}

TEST(Explain, SamplesIterationsPastTheWorkLimitAndSaysSo) {
  const BoundProgram program = three_taps(int64_t{1} << 40);
  const Explanation explanation = explain(program.schedule, {.work_limit = 10'000});
  const StageExplanation& p = explanation.stage(program.producer);
  EXPECT_TRUE(p.sampled);
  EXPECT_EQ(p.most_read, 10);
  EXPECT_EQ(p.computed, int64_t{10} << 37);
  EXPECT_NEAR(p.recompute_factor, 1.25, 0.001);
  EXPECT_THAT(printed(explanation), HasSubstr("estimated from a sample"));
}

TEST(Explain, ScalesUpAnIterationThatIsPastTheWorkLimit) {
  const BoundProgram program = bound_case("stride_two").program(1000);
  program.schedule[program.producer].compute_root();
  const StageExplanation p = explain_producer(program, {.work_limit = 100'000});
  EXPECT_TRUE(p.sampled);
  EXPECT_NEAR(p.read, 3'136'000, 31'360);
}

TEST(Explain, DoesNotVisitLoopsThatRepeatARead) {
  const Tensor a = placeholder({100}, DType::f32, "A");
  const Tensor p = compute({100}, [&](Expr i) { return a(i) + 1; }, "P");
  const Tensor c = compute({1'000'000, 100}, [&](Expr /*i*/, Expr j) { return p(j); }, "C");
  const StageExplanation explained = explain(Schedule({c}), {.work_limit = 10'000}).stage(p);
  EXPECT_FALSE(explained.sampled);
  EXPECT_EQ(explained.read, 100);
}

TEST(Explain, SaysThatAGatherDependsOnData) {
  const Schedule s = bound_case("gather_rows").program().schedule;
  EXPECT_THAT(printed(explain(s)), HasSubstr("Data decides what is read"));
  EXPECT_THAT(explain_as_html(s), HasSubstr("No picture: data decides"));
}

TEST(Explain, RefusesATensorThatItDoesNotExplain) {
  const BoundProgram program = three_taps(20);
  EXPECT_REFUSED(explain(program.schedule).stage(program.arguments[0]), "A is not explained", "P, P_sums");
}

TEST(ExplainAsHtml, DrawsAFirstAMiddleAndALastIteration) {
  const std::string page = explain_as_html(three_taps(20).schedule);
  EXPECT_EQ(occurrences(page, "<svg"), 3);
  EXPECT_THAT(page, ContainsRegex("First</b> [a-z_0]+ = 0<small>10 read, 10 computed, 10 held"));
  EXPECT_THAT(page, ContainsRegex("Middle</b> [a-z_0]+ = 1<"));
  EXPECT_THAT(page, ContainsRegex("Last</b> [a-z_0]+ = 2<small>6 read, 6 computed"));
  EXPECT_THAT(page, HasSubstr("<b>hold</b> P[10]"));
  EXPECT_THAT(page, Not(ContainsRegex("<script|<link|src=|url\\(|http")));
}

TEST(ExplainAsHtml, ColoursWhatIsComputedInVain) {
  const BoundProgram program = bound_case("stride_two").program();
  EXPECT_THAT(explain_as_html(program.schedule), Not(HasSubstr("<path class=\"computed\"")));
  program.schedule[program.producer].keep_box();
  EXPECT_THAT(explain_as_html(program.schedule), HasSubstr("<path class=\"computed\""));
}

TEST(ExplainAsHtml, KeepsNamesAsText) {
  const std::string page = explain_as_html(three_taps(20, "<em x=\"{}\">&").schedule);
  EXPECT_THAT(page, HasSubstr("&lt;em x=&quot;{}&quot;&gt;&amp;"));
  EXPECT_THAT(page, Not(HasSubstr("<em")));
}

TEST(Explain, NothingIsComputedForOutputsThatAreEmpty) {
  const Expr n = size_var("n");
  const Tensor table = plus_one(placeholder({4}, DType::i32), "table");
  const Schedule s({compute({n}, [&](Expr i) { return table(i % 4); })});
  EXPECT_EQ(explain(s, {.sizes = {{n, 0}}}).stage(table).computed, 0);
  EXPECT_EQ(explain(s, {.sizes = {{n, 9}}}).stage(table).computed, 4);
}

}  // namespace
}  // namespace taut::test
