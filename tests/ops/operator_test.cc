// What makes stages an operator: its name, inputs and attributes.
#include <future>

#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;

Tensor centred(const Tensor& x) {
  return define_operator("centred", {x}, {{"axis", 0}}, [&] { return op::subtract(x, op::reduce_mean(x)); });
}

TEST(UserOperator, IsOneOperatorWhoseStagesCanBeScheduled) {
  const Tensor x = placeholder({16}, f32, "x");
  const Tensor y = centred(x);
  EXPECT_EQ(graph::to_string({y}),
            "x: f32(16) = placeholder()\ncentred: f32(16) = centred(x, axis=0)\nreturn centred\n");
  const std::vector<Tensor> stages = stages_of(y);
  ASSERT_EQ(stages.size(), 3);
  const Schedule s({y});
  s[stages[1]].compute_inline();
  s[y].vectorize(y.axis(0));
  EXPECT_EQ(result_of(s, {x, y}, {{{x, counting(f32, {16})}}})[0], -7.5);
}

TEST(UserOperator, LeavesItsInputsAloneAndMustListThem) {
  const Tensor x = op::exp(placeholder({2}, f32)), y = placeholder({2}, f32, "y");
  const Tensor same = define_operator("same", {x}, {}, [&] { return x; });
  EXPECT_THAT(operators_of({same}), ElementsAre("exp", "same"));
  EXPECT_REFUSED(define_operator("sly", {x}, {}, [&] { return op::add(x, y); }), here(), "sly reads y");
}

TEST(UserOperator, TheTensorsThatItsBodyKeepsAreItsStages) {
  const Tensor x = placeholder({2, 3}, f32, "x");
  Tensor doubled, last;
  const Tensor y = define_operator("twice_summed", {x}, {}, [&] {
    doubled = op::multiply(x, 2);
    const Axis k = reduce_axis(3);
    return last = compute({2}, [&](Expr i) { return sum(doubled(i, k), {k}); });
  });
  EXPECT_TRUE(last.same_as(y));
  EXPECT_EQ(y.name(), "twice_summed");
  EXPECT_EQ(doubled.name(), "multiply");
  const Schedule s({y});
  s[doubled].compute_at(s[last], last.axis(0));
  EXPECT_EQ(held_by(s, doubled), 3);
  EXPECT_THAT(result_of(s, {x, last}, {{{x, counting(f32, {2, 3})}}}), ElementsAre(6, 24));
}

TEST(UserOperator, NeverChangesATensorThatAnotherThreadHasDefined) {
  const Tensor x = list({1, 2});
  Tensor theirs;
  const Tensor y = define_operator(
      "flip", {x}, {}, [&] { return theirs = std::async(std::launch::async, [&] { return op::negative(x); }).get(); });
  EXPECT_EQ(theirs.name(), "negative");
  EXPECT_THAT(operators_of({theirs}), ElementsAre("negative"));
  EXPECT_THAT(operators_of({y}), ElementsAre("flip"));
  EXPECT_THAT(numbers(y), ElementsAre(-1, -2));
}

TEST(UserOperator, NamesOnlyAResultThatHasNoNameOfItsOwn) {
  const Tensor x = list({1, 2});
  const auto copy = [&](const Name& name, Location where) {
    return compute({2}, [&](Expr i) { return x(i); }, name, where);
  };
  const Location python = Location::in_file("model.py", 7), node = Location::named("a node");
  EXPECT_EQ(copy({}, python).name(), "compute@7");
  EXPECT_EQ(copy({}, node).name(), "compute");
  for (const Location where : {Location::current(), python, node, Location()}) {
    EXPECT_EQ(define_operator("same", {x}, {}, [&] { return copy({}, where); }).name(), "same");
    EXPECT_EQ(define_operator("same", {x}, {}, [&] { return copy("mine", where); }).name(), "mine");
  }
}

TEST(Attributes, ThePublicMapHasNamesForEnumeratorsAndTextForSizes) {
  const Expr n = size_var("n");
  const Tensor x = placeholder({n}, f32), at = list({0}, i32);
  const auto of = [](const Tensor& tensor) { return operation_of(tensor).attributes; };
  using Integers = std::vector<int64_t>;
  EXPECT_EQ(of(op::pad(x, {n}, {2}, {op::PadMode::reflect})),
            (Attributes{{"before", "(n)"}, {"after", Integers{2}}, {"mode", "reflect"}}));
  EXPECT_EQ(of(op::scatter_elements(x, at, list({1}), 0, {op::Combine::max, op::OutOfRange::wrap})),
            (Attributes{{"axis", 0}, {"combine", "max"}, {"out_of_range", "wrap"}}));
  EXPECT_EQ(of(op::topk(x, n / 2, -1, {op::Order::ascending}).second),
            (Attributes{{"k", "n / 2"}, {"axis", 0}, {"order", "ascending"}, {"index_type", i64}}));
  EXPECT_EQ(of(op::argmin(x, 0, {true, op::Ties::last, i32})),
            (Attributes{{"axis", 0}, {"keep_dims", 1}, {"ties", "last"}, {"index_type", i32}}));
  EXPECT_EQ(of(op::full({}, 0.5, f16)), (Attributes{{"value", 0.5}, {"dtype", f16}}));
  EXPECT_EQ(of(op::full({}, true, boolean)), (Attributes{{"value", 1}, {"dtype", boolean}}));
}

TEST(Attributes, ARewriteCanReadASymbolicSize) {
  const Expr n = size_var("n");
  const Tensor x = placeholder({2}, f32), sized = placeholder({n}, f32);
  const pattern::Pattern source = pattern::wildcard(), inner = pattern::is_op("tile", {source});
  const auto merge = [&](const pattern::Match& m) {
    return op::tile(m[source], {attribute_exprs(m[inner], "repeats")[0] * attribute_exprs(m.root(), "repeats")[0]});
  };
  const Tensor merged =
      graph::rewrite({op::tile(op::tile(x, {n}), {2})}, {{pattern::is_op("tile", {inner}), merge}})[0];
  EXPECT_THAT(operators_of({merged}), ElementsAre("tile"));
  EXPECT_THAT(numbers(merged, {{{x, vector_of(f32, {5, 6})}, {sized, Array({2}, f32)}}}),
              ElementsAre(5, 6, 5, 6, 5, 6, 5, 6));

  EXPECT_EQ(attribute_exprs(centred(x), "axis")[0].as_int(), 0);
  EXPECT_REFUSED(attribute_exprs(merged, "shape"), here(), "tile has no attribute \"shape\"", "repeats");
  EXPECT_REFUSED(attribute_exprs(op::pad(x, {1}, {1}), "mode"), here(), "is not numeric");
}

}  // namespace
}  // namespace taut::test
