// Sliding windows inside other windows: each element is computed once, and the proof covers what is skipped.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

// An input, and then stages that each read the one before. Each is computed at a loop of the next, and stored at root.
struct NestedWindows {
  using Step = std::function<Tensor(const Tensor& source, const std::string& name)>;

  NestedWindows(const Shape& shape, int depth, const Step& step, int axis = 0)
      : tensors{placeholder(shape, DType::i32, "A")} {
    for (int k = 1; k <= depth; ++k) tensors.push_back(step(tensors.back(), "S" + std::to_string(k)));
    s = Schedule({tensors.back()});
    for (int k = 1; k < depth; ++k) s[tensors[k]].compute_at(s[tensors[k + 1]], tensors[k + 1].axis(axis)).store_root();
  }

  std::vector<Tensor> arguments() const { return {tensors.front(), tensors.back()}; }

  // Of all stages together, in one run.
  int64_t evaluations(const Given& given = {}) const {
    const Kernel kernel = build(s, arguments(), {.checked = true});
    kernel.run(arrays_for(arguments(), given));
    int64_t total = 0;
    for (const StageProfile& stage : kernel.profile()) total += stage.evaluations;
    return total;
  }

  void expect_right_and_proved(const Given& given = {}) const {
    EXPECT_TRUE(matches_reference(s, arguments(), given));
    const Verification verification = verify_bounds(s);
    EXPECT_TRUE(verification.proved()) << verification;
  }

  std::vector<Tensor> tensors;
  Schedule s;
};

Tensor three_tap_sums(const Tensor& x, const std::string& name) {
  return compute({x.shape()[0] - 2}, [&](Expr i) { return x(i) + x(i + 1) + x(i + 2); }, name);
}

Tensor five_point_sums(const Tensor& image, const std::string& name) {
  const auto cross = [&](Expr y, Expr x) {
    return image(y, x + 1) + image(y + 1, x) + image(y + 1, x + 1) + image(y + 1, x + 2) + image(y + 2, x + 1);
  };
  return compute({image.shape()[0] - 2, image.shape()[1] - 2}, cross, name);
}

TEST(NestedWindows, OfStencilsComputeEachElementOnce) {
  const NestedWindows chain({69}, 12, three_tap_sums);
  EXPECT_EQ(chain.evaluations(), 672);  // 45 + 47 + ... + 67
  EXPECT_THAT(explain(chain.s).warnings, ElementsAre());
  chain.expect_right_and_proved();
}

TEST(NestedWindows, StayLinearInADeepChain) {
  EXPECT_EQ(NestedWindows({93}, 24, three_tap_sums).evaluations(), 1632);  // 45 + 47 + ... + 91
}

TEST(NestedWindows, SlideOverASymbolicLength) {
  const Expr n = size_var("n");
  const NestedWindows chain({n + 10}, 5, three_tap_sums);
  EXPECT_EQ(chain.evaluations({.sizes = {{n, 20}}}), 20 + 22 + 24 + 26 + 28);
  chain.expect_right_and_proved({.sizes = {{n, 1}}});
}

TEST(NestedWindows, SlideWithClampedEdges) {
  const auto clamped = [](const Tensor& x, const std::string& name) {
    return compute({20}, [&](Expr i) { return x(max(i - 1, 0)) + x(i) + x(min(i + 1, 19)); }, name);
  };
  const NestedWindows chain({20}, 5, clamped);
  EXPECT_EQ(chain.evaluations(), 5 * 20);
  chain.expect_right_and_proved();
}

TEST(NestedWindows, SlideInEitherDirection) {
  const auto mirrored = [](const Tensor& x, const std::string& name) {
    const Expr last = x.shape()[0] - 1;
    return compute({last}, [&](Expr i) { return x(last - i) + x(last - i - 1); }, name);
  };
  const NestedWindows chain({25}, 5, mirrored);
  EXPECT_EQ(chain.evaluations(), 20 + 21 + 22 + 23 + 24);
  chain.expect_right_and_proved();
}

TEST(NestedWindows, FillTheGapsOfDilatedTaps) {
  const auto dilated = [](const Tensor& x, const std::string& name) {
    return compute({x.shape()[0] - 4}, [&](Expr i) { return x(i) + x(i + 2) + x(i + 4); }, name);
  };
  const NestedWindows chain({46}, 4, dilated);
  EXPECT_EQ(chain.evaluations(), 30 + 34 + 38 + 42);
  chain.expect_right_and_proved();
}

TEST(NestedWindows, OfFivePointStencilsSlideByRowsAndByPixels) {
  for (const int axis : {0, 1}) {
    const NestedWindows chain({24, 24}, 4, five_point_sums, axis);
    EXPECT_EQ(chain.evaluations(), (16 * 16) + (18 * 18) + (20 * 20) + (22 * 22)) << "at axis " << axis;
    chain.expect_right_and_proved();
  }
}

TEST(NestedWindows, OfFivePointStencilsSlideOverASymbolicImage) {
  const Expr height = size_var("height"), width = size_var("width");
  const NestedWindows chain({height + 6, width + 6}, 3, five_point_sums);
  const Given given{.sizes = {{height, 10}, {width, 20}}};
  EXPECT_EQ(chain.evaluations(given), (10 * 20) + (12 * 22) + (14 * 24));
  EXPECT_TRUE(matches_reference(chain.s, chain.arguments(), given));
}

TEST(NestedWindows, OfUpsamplingsHoldTwoRowsAndComputeEachOnce) {
  const auto twice_as_large = [](const Tensor& image, const std::string& name) {
    const auto blend = [&](Expr y, Expr x) { return image(y / 2, x / 2) + image((y + 1) / 2, (x + 1) / 2); };
    const auto blend_of_four = [&](Expr y, Expr x) {
      return blend(y, x) + image(y / 2, (x + 1) / 2) + image((y + 1) / 2, x / 2);
    };
    const Expr side = (2 * image.shape()[0]) - 2;
    return compute({side, side}, blend_of_four, name);
  };
  const NestedWindows chain({4, 4}, 6, twice_as_large);
  EXPECT_EQ(chain.evaluations(), (6 * 6) + (10 * 10) + (18 * 18) + (34 * 34) + (66 * 66) + (130 * 130));
  EXPECT_THAT(extents_of(chain.s, chain.tensors[2]), ElementsAre(2, 10));
  chain.expect_right_and_proved();  // The proof runs out of operations if the bounds grow down the chain.
}

TEST(NestedWindows, OfUpsamplingsSlideWithClampedTaps) {
  const auto twice_as_long = [](const Tensor& x, const std::string& name) {
    const Expr last = x.shape()[0] - 1;
    return compute(
        {2 * x.shape()[0]}, [&](Expr i) { return x(max((i - 1) / 2, 0)) + x(min((i + 1) / 2, last)); }, name);
  };
  const NestedWindows chain({6}, 5, twice_as_long);
  EXPECT_EQ(chain.evaluations(), 12 + 24 + 48 + 96 + 192);
  chain.expect_right_and_proved();
}

TEST(NestedWindows, OfUpsamplingsSlideThoughOneTapGoesBackAndForth) {
  const auto twice_as_large = [](const Tensor& image, const std::string& name) {
    const Expr last = image.shape()[0] - 1;
    const auto blend = [&](Expr y, Expr x) {
      return image(y / 2, x) + image(max(min((y / 2) - 1 + (2 * (y % 2)), last), 0), x);
    };
    return compute({2 * image.shape()[0], 4}, blend, name);
  };
  const NestedWindows chain({6, 4}, 3, twice_as_large);
  EXPECT_EQ(chain.evaluations(), (12 + 24 + 48) * 4);
  EXPECT_TRUE(matches_reference(chain.s, chain.arguments()));
}

TEST(NestedWindows, MoveOutOnlyIfTheyStillFitTheirBuffers) {
  const NestedWindows roomy({30}, 5, three_tap_sums), tight({30}, 3, three_tap_sums);
  for (int k = 1; k < 5; ++k) roomy.s[roomy.tensors[k]].set_buffer_size(9);
  EXPECT_EQ(roomy.evaluations(), 20 + 22 + 24 + 26 + 28);

  // Beside the outer window it would hold 5. Inside it, it takes the 3 that it reads at once.
  tight.s[tight.tensors[1]].store_at(tight.s[tight.tensors[3]], tight.tensors[3].axis(0)).set_buffer_size(3);
  EXPECT_EQ(held_by(tight.s, tight.tensors[1]), 3);
  tight.expect_right_and_proved();
}

TEST(NestedWindows, KeepTheirPlaceWhereALongerLoopCouldNotBeUnrolled) {
  const auto first_of_many = [](const Tensor& x, const std::string& name) {
    const Axis k = reduce_axis(3000, "k");
    return compute({x.shape()[0] - 2999}, [&](Expr i) { return sum(x(i + k), {k}); }, name);
  };
  const NestedWindows chain({9000}, 3, first_of_many);
  EXPECT_THAT(printed(infer_bound(chain.s)), HasSubstr("S1: it is computed at S3."));
  chain.s[chain.tensors[1]].unroll(chain.tensors[1].axis(0));
  EXPECT_THAT(printed(infer_bound(chain.s)), Not(HasSubstr("it is computed at")));
}

TEST(NestedWindows, NeedNoRoomForIterationsThatTheOuterWindowSkips) {
  const Tensor a = placeholder({10, 2, 6}, DType::i32, "A");
  const Tensor p = plus_one(a, "P");
  const auto padded = [&](Expr y, Expr c, Expr x) { return select(0 <= x && x < 6, p(y, c, x), 1); };
  const auto either_row = [&](Expr y, Expr c, Expr x) {
    return select(((4 * x) + c - 2) / 4 <= (y + c) / 2, padded(y, c, x - 3), padded(max(y - 2, 0), c, x - 3));
  };
  const Tensor m = compute({10, 2, 9}, either_row, "M");
  const Tensor r = compute({30, 2, 9}, [&](Expr y, Expr c, Expr x) { return m(y / 3, c, x); }, "R");
  Schedule s({r});
  s[r].split(r.axis(0), 2);
  s[m].compute_at(s[r], r.axis(2)).store_root();
  s[p].compute_at(s[m], m.axis(2)).store_root();
  EXPECT_TRUE(verify_bounds(s).proved()) << verify_bounds(s);
  EXPECT_TRUE(matches_reference(s, {a, r}));
}

TEST(Window, KeepsItsSlotsWhereReadsMoveApart) {
  const Tensor a = placeholder({21}, DType::i32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor c = compute({21}, [&](Expr i) { return p(20 - i) + p(i); }, "C");
  Schedule s({c});
  s[p].compute_at(s[c], s[c].split(c.axis(0), 2).first).store_root();
  EXPECT_LE(evaluations_of(s, {a, c}, p), 2 * 21);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

}  // namespace
}  // namespace taut::test
