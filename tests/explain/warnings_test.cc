// explain says first where a stage computes many times what is read, and which directive is at fault.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::StartsWith;

// Whether the first line of the report is a warning that has the place and all the parts.
void expect_warning(const Schedule& s, const std::string& place, const std::vector<std::string>& parts) {
  const std::string report = printed(explain(s));
  const std::string first_line = report.substr(0, report.find('\n'));
  EXPECT_THAT(first_line, StartsWith("warning: " + place));
  for (const std::string& part : parts) EXPECT_THAT(first_line, HasSubstr(part));
}

// C sums eight neighbours in P, and P(i) = Q(i) + 1.
struct EightTaps {
  Tensor a = placeholder({71}, DType::f32, "A");
  Tensor q = plus_one(a, "Q"), p = plus_one(q, "P");
  Axis tap = reduce_axis(8, "tap");
  Tensor c = compute({64}, [&](Expr i) { return sum(p(i + tap), {tap}); }, "C");
  Schedule s{c};
};

TEST(WorkWarnings, BlameAPlaceThatIsTooFarIn) {
  const auto [a, q, p, tap, c, s] = EightTaps();
  s[p].compute_at(s[c], c.axis(0));
  expect_warning(s, here(-1), {"P computes 7.2 times what is read", "P.compute_at(C, i0)"});
  EXPECT_THAT(explain_as_html(s), HasSubstr("<b>Warning</b>"));

  EXPECT_THAT(explain(s).warnings.at(0).hint, HasSubstr("store it further out"));
  s[p].store_root();
  EXPECT_THAT(explain(s).warnings, ElementsAre());
}

TEST(WorkWarnings, BlameTheStageFromWhichOthersInheritTheirWork) {
  const auto [a, q, p, tap, c, s] = EightTaps();
  s[q].compute_at(s[p], p.axis(0));
  s[p].compute_at(s[c], c.axis(0));
  expect_warning(s, here(-1), {"Q computes 7.2 times", "P.compute_at(C, i0)"});
}

TEST(WorkWarnings, BlameInlining) {
  const auto [a, q, p, tap, c, s] = EightTaps();
  s[p].compute_inline();
  expect_warning(s, here(-1), {"P computes 7.2 times", "P.compute_inline()"});
}

TEST(WorkWarnings, BlameABoxThatWasAskedFor) {
  const Tensor p = plus_one(placeholder({65}, DType::f32), "P");
  const Tensor c = compute({9}, [&](Expr i) { return p(8 * i); }, "C");
  const Schedule s({c});
  EXPECT_THAT(explain(s).warnings, ElementsAre());
  s[p].keep_box();
  expect_warning(s, here(-1), {"P computes 7.2 times", "P.keep_box"});
}

TEST(WorkWarnings, BlameShiftedTails) {
  const Tensor c = plus_one(placeholder({9, 9, 9}, DType::f32), "C");
  const Schedule s({c});
  for (const int d : {0, 1, 2}) s[c].split(c.axis(d), 8, {.tail = Tail::shift});
  expect_warning(s, here(-1), {"C computes 5.6 times", "Tail::shift"});
}

TEST(WorkWarnings, PutTheLargestFactorFirst) {
  const auto [a, q, p, tap, c, unused] = EightTaps();
  const Axis k = reduce_axis(8, "k");
  const Tensor d = compute({57}, [&c = c, &k](Expr i) { return sum(c(i + k), {k}); }, "D");
  const Schedule s({d});
  s[c].compute_at(s[d], d.axis(0));
  s[p].compute_at(s[c], c.axis(0));
  const std::vector<WorkWarning> warnings = explain(s).warnings;
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_DOUBLE_EQ(warnings[0].factor, 57.0 * 8 * 8 / 71);
  EXPECT_DOUBLE_EQ(warnings[1].factor, 57.0 * 8 / 64);
}

TEST(WorkWarnings, DoNotTellAScatterToSlide) {
  const Tensor a = placeholder({64}, DType::f32, "A");
  const Tensor h = scatter(op::full({4}, 0, DType::f32), {64}, [&](Expr p) { return Update{{p / 16}, a(p)}; }, {}, "H");
  const Tensor c = compute({64}, [&](Expr i) { return h(i / 16); }, "C");
  const Schedule s({c});
  s[h].compute_at(s[c], c.axis(0));
  expect_warning(s, here(-1), {"H computes 16.0 times", "H.compute_at(C, i0)"});
  EXPECT_EQ(explain(s).warnings.at(0).hint, "compute it further out");
}

TEST(WorkWarnings, CountAllOfWhatAnExternStageTakesAsRead) {
  const Tensor p = plus_one(placeholder({64}, DType::f32), "P");
  const Tensor e = extern_stage({64}, {DType::f32}, {p}, reverse_elements, "E")[0];
  const Explanation explanation = explain(Schedule({compute({64}, [&](Expr i) { return e(i) + p(0); })}));
  EXPECT_EQ(explanation.stage(p).read, 64);
  EXPECT_THAT(explanation.warnings, ElementsAre());
}

TEST(WorkWarnings, BlameTheDefinitionOfAnExternStageOfWhichLittleIsRead) {
  const Tensor e = extern_stage({64}, {DType::f32}, {placeholder({64}, DType::f32)}, reverse_elements, "E")[0];
  const Schedule s({compute({2}, [&](Expr i) { return e(i); })});
  expect_warning(s, here(-2), {"E computes 32.0 times", "always computed whole"});
}

TEST(WindowNotes, SayAlongWhichLoopsElementsAreReused) {
  const Tensor p = plus_one(placeholder({8, 10}, DType::f32), "P");
  const auto notes_and_work = [&](const std::function<Expr(Expr, Expr)>& body) {
    const Tensor c = compute({4, 8}, [&](Expr y, Expr x) { return body(y, x); }, "C");
    const Schedule s({c});
    s[p].compute_at(s[c], c.axis(1)).store_root();
    return explain(s).stage(p);
  };
  const StageExplanation in_rows = notes_and_work([&](Expr y, Expr x) { return p(y, x) + p(y, x + 1); });
  EXPECT_EQ(in_rows.computed, 4 * 9);
  EXPECT_THAT(in_rows.reasons, Contains(StartsWith("slides along i1, folded on axis 1, but along i0")));

  const StageExplanation standing = notes_and_work([&](Expr y, Expr /*x*/) { return p(y, 0); });
  EXPECT_EQ(standing.computed, 4);
  EXPECT_THAT(standing.reasons, Contains(StartsWith("slides along i1")));

  const StageExplanation leaping = notes_and_work([&](Expr y, Expr x) { return p(y, x); });
  EXPECT_EQ(leaping.computed, leaping.read);
  EXPECT_THAT(leaping.reasons, Contains(StartsWith("does not slide")));
}

TEST(WindowNotes, TellLoopsOfOneNameApart) {
  const Tensor p = plus_one(placeholder({32}, DType::f32), "P");
  const Tensor m = window_sums(p, 3, "M");
  const Tensor c = window_sums(m, 3, "C");
  const Schedule s({c});
  s[m].compute_at(s[c], c.axis(0));
  s[p].compute_at(s[m], m.axis(0)).store_root();
  EXPECT_THAT(explain(s).stage(p).reasons, Contains(AllOf(HasSubstr("along C.i0"), HasSubstr("M.i0"))));
}

}  // namespace
}  // namespace taut::test
