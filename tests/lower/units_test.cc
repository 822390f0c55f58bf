// A program is cut into units, and equal ones are kept once.
#include "lower/program.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

size_t unit_count(const Schedule& s, const std::vector<Tensor>& arguments) { return lower(s, arguments)->units.size(); }

// Layers of attention and a perceptron, each with weights of its own.
struct Layers {
  explicit Layers(int count) {
    Tensor x = input({8, 16});
    for (int k = 0; k < count; ++k) {
      const Tensor queries = dense(x, 16), keys = dense(x, 16);
      x = op::add(x, op::matmul(op::softmax(op::matmul(queries, op::transpose(keys))), x));
      const Tensor scale = input({16}), bias = input({16});
      x = op::layer_norm(dense(op::relu(dense(x, 32)), 16), scale, bias);
    }
    arguments.push_back(x);
  }

  Tensor input(const Shape& shape) { return arguments.emplace_back(placeholder(shape, f32)); }
  Tensor dense(const Tensor& x, int64_t outputs) { return op::matmul(x, input({x.shape()[1], outputs})); }

  size_t units() const {
    Schedule s({arguments.back()});
    auto_schedule(s);
    return unit_count(s, arguments);
  }

  std::vector<Tensor> arguments;
};

TEST(Units, OfTwelveEqualLayersAreThoseOfOne) { EXPECT_EQ(Layers(12).units(), Layers(1).units()); }

using Step = std::function<Expr(const Tensor& x, const Expr& i)>;

// Applies two steps in turn, checks the result, and gives the number of units.
size_t units_of_steps(const Step& first, const Step& second) {
  const Tensor a = placeholder({12}, i32, "A");
  const Tensor b = compute({12}, [&](const Expr& i) { return first(a, i); }, "B");
  const Tensor c = compute({12}, [&](const Expr& i) { return second(b, i); }, "C");
  const Schedule s({c});
  EXPECT_TRUE(matches_reference(s, {a, c}));
  return unit_count(s, {a, c});
}

TEST(Units, AreSharedOnlyByStagesThatDifferInNothingButNames) {
  const std::vector<Step> steps{
      [](const Tensor& x, const Expr& i) { return x(i) + 1; },
      [](const Tensor& x, const Expr& i) { return x(i) + 2; },
      [](const Tensor& x, const Expr& i) { return x(i) - 1; },
      [](const Tensor& x, const Expr& i) { return 1 - x(i); },
      [](const Tensor& x, const Expr& i) { return x(11 - i) + 1; },
      [](const Tensor& x, const Expr& i) { return cast(i32, cast(i8, x(i) * 99)); },
      [](const Tensor& x, const Expr& i) { return cast(i32, cast(u8, x(i) * 99)); },
  };
  for (size_t first = 0; first < steps.size(); ++first) {
    for (size_t second = first; second < steps.size(); ++second) {
      EXPECT_EQ(units_of_steps(steps[first], steps[second]), first == second ? 1 : 2) << first << ", " << second;
    }
  }
}

TEST(Units, ThatAreSharedStillReportTheFailureOfEachStage) {
  const Tensor table = placeholder({4}, i32, "table"), other = placeholder({4}, i32, "other");
  const Tensor picks = placeholder({3}, i32, "picks");
  const Tensor first = compute({3}, [&](const Expr& i) { return table(picks(i)); });
  const Tensor second = compute({3}, [&](const Expr& i) { return other(first(i)); });
  const Schedule s({second});
  const std::vector arguments{table, other, picks, second};
  ASSERT_EQ(unit_count(s, arguments), 1);

  const auto run = [&](double pick) {
    result_of(s, arguments,
              {.inputs = {{table, array_of(i32, {4}, {0, 1, 2, 9})}, {picks, array_of(i32, {3}, {0, pick, 1})}}});
  };
  EXPECT_REFUSED(run(7), "table(7)");
  EXPECT_REFUSED(run(3), "other(9)");
}

TEST(Units, AreOptimizedHoweverLongTheyAre) {
  const Tensor a = placeholder({8}, u32, "A");
  const Tensor b = compute({8}, [&](const Expr& i) {
    Expr value = a(i);
    for (uint32_t step = 1; step <= 3'000; ++step) value = (value * value) + step;
    return value * 4;
  });
  const Schedule s({b});
  EXPECT_THAT(build(s, {a, b}).llvm_ir(), HasSubstr(" = shl ")) << "LLVM makes the last product a shift";
  EXPECT_TRUE(matches_reference(s, {a, b}));
}

}  // namespace
}  // namespace taut::test
