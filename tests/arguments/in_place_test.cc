// Outputs that update an input in place.
#include "tests/arguments/views.h"

namespace taut::test {
namespace {

using enum DType;

// The first argument is the input, and the second the output that updates it.
Kernel build_in_place(const Schedule& s, const std::vector<Tensor>& arguments, bool checked = false) {
  return build(s, arguments, {.checked = checked, .in_place = {{arguments[0], arguments[1]}}});
}

// In a dense array and in a strided one.
void expect_right_in_place(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given = {}) {
  std::mt19937 random(5);
  const std::vector<Array> expected = evaluate_reference(arguments, given).arrays;
  for (const bool checked : {true, false}) {
    std::vector<Array> arrays = arrays_for(arguments, given);
    const Spread shared(arrays[0], checked ? random_strides(arrays[0].shape(), false, random) : arrays[0].strides());
    arrays[0] = arrays[1] = shared.view();
    build_in_place(s, arguments, checked).run(arrays);
    arrays[1] = shared.elements();
    for (size_t k = 1; k < arrays.size(); ++k) EXPECT_EQ(first_difference(arrays[k], expected[k]), std::nullopt) << s;
    EXPECT_TRUE(shared.has_untouched_gaps());
  }
}

class InPlaceUpdate : public ::testing::Test {
 protected:
  const Expr n_ = size_var("n");
  const Tensor x_ = placeholder({n_, 21}, f32, "x");
  const Tensor twice_ = compute({n_, 21}, [&](Expr i, Expr j) { return x_(i, j) * 2; }, "twice");
  const Tensor y_ = compute({n_, 21}, [&](Expr i, Expr j) { return twice_(i, j) + x_(i, j); }, "y");
  Schedule s_ = Schedule({y_});
};

TEST_F(InPlaceUpdate, EachElementMayReadItself) {
  s_[twice_].compute_inline();
  const auto [outer, lanes] = s_[y_].split(s_[y_].fuse({y_.axis(0), y_.axis(1)}), 8);
  s_[y_].vectorize(lanes);
  s_[y_].parallel(outer);
  expect_right_in_place(s_, {x_, y_});
}

TEST_F(InPlaceUpdate, AnAttachedStageMayReadTheTileOfItsIteration) {
  s_[twice_].compute_at(s_[y_], s_[y_].split(y_.axis(1), 8).first);
  expect_right_in_place(s_, {x_, y_});
}

TEST_F(InPlaceUpdate, ARowMayReadAllOfItselfButNoColumn) {
  const Axis k = reduce_axis(21);
  const Tensor most = compute({n_}, [&](Expr i) { return reduce_max(x_(i, k), {k}); }, "most");
  const Tensor y = compute({n_, 21}, [&](Expr i, Expr j) { return x_(i, j) - most(i); }, "y");
  const Schedule s({y});
  s[most].compute_at(s[y], y.axis(0));
  expect_right_in_place(s, {x_, y});
  s[y].reorder({y.axis(1), y.axis(0)});
  EXPECT_REFUSED(build_in_place(s, {x_, y}), "y cannot update x in place: most reads x(i0, ", "compute most at root");
  s[most].compute_root();
  expect_right_in_place(s, {x_, y});
}

TEST_F(InPlaceUpdate, ANeighbourOrAReductionNeedsACopy) {
  const Axis k = reduce_axis(21, "k");
  const Tensor shifted = compute({n_, 21}, [&](Expr i, Expr j) { return x_(i, max(j - 1, 0)); }, "shifted");
  const Tensor summed = compute({n_, 21}, [&](Expr i, Expr j) { return sum(x_(i, j) * cast(f32, k), {k}); }, "summed");
  const Tensor turned =
      scatter(x_, {n_, 21}, [&](Expr i, Expr j) { return Update{{i, j}, x_(i, 20 - j)}; }, {}, "turned");
  for (const Tensor& y : {shifted, summed, turned}) {
    Schedule s({y});
    EXPECT_REFUSED(build_in_place(s, {x_, y}), y.name() + " reads x(", "in_place_test.cc", "cache_read");
    s.cache_read(x_, "", {y});
    expect_right_in_place(s, {x_, y});
  }
}

TEST_F(InPlaceUpdate, AShiftedTailIsRefused) {
  s_[y_].split(y_.axis(1), 8, {.tail = Tail::shift});
  EXPECT_REFUSED(build_in_place(s_, {x_, y_}), "y reads x(", "shifted tail", "Tail::guard");
}

TEST_F(InPlaceUpdate, OtherStagesMayReadTheInputOnlyBeforehand) {
  const Tensor copied = copy_of(x_, "copied"),
               reversed = extern_stage({n_, 21}, {f32}, {x_}, reverse_elements, "reversed")[0];
  for (const Tensor& other : {copied, reversed}) {
    EXPECT_REFUSED(build_in_place(Schedule({y_, other}), {x_, y_, other}), other.name() + " reads", "after y", "first");
    expect_right_in_place(Schedule({other, y_}), {x_, y_, other});
  }
  EXPECT_REFUSED(build_in_place(Schedule({reversed}), {x_, reversed}), "reversed reads all of x");
}

// Whatever the schedule, a stencil is either refused or right.
TEST_F(InPlaceUpdate, NoScheduleThatIsAcceptedReadsANewValue) {
  std::mt19937 random(11);
  int accepted = 0, refused = 0;
  for (int trial = 0; trial < 80; ++trial) {
    const int dx = random() % 3 == 0 ? 1 : 0, dy = random() % 4 == 0 ? 1 : 0;
    const Tensor p = compute({n_, 21}, [&](Expr i, Expr j) { return x_(max(i - dy, 0), max(j - dx, 0)) + 1; }, "p");
    const Tensor y = compute({n_, 21}, [&](Expr i, Expr j) { return p(i, j) * 2; }, "y");
    const Schedule s({y});
    std::vector<Axis> loops{y.axis(0), y.axis(1)};
    for (int splits = 0; splits < 2; ++splits) {
      Axis& loop = loops[random() % loops.size()];
      const auto [outer, inner] = s[y].split(loop, 2 + static_cast<int>(random() % 6));
      loop = outer;
      loops.push_back(inner);
    }
    if (random() % 2 == 0) std::ranges::shuffle(loops, random);
    s[y].reorder(loops);
    s[p].compute_at(s[y], loops[random() % loops.size()]);
    if (is_refused([&] { lower(s, {x_, y}, {.in_place = {{x_, y}}}); }, {"cannot update"})) {
      ++refused;
    } else if (++accepted <= 25) {
      expect_right_in_place(s, {x_, y}, {.sizes = {{n_, 11}}});
    }
  }
  EXPECT_TRUE(accepted >= 10 && refused >= 10) << accepted << " " << refused;
}

TEST_F(InPlaceUpdate, ThePairMustBeAnInputAndAnOutputThatFit) {
  const Tensor whole = op::cast(x_, i32), doubled = op::concat({twice_, x_});
  EXPECT_REFUSED(build(s_, {x_, y_}, {.in_place = {{y_, x_}}}), here(), "names y as an input");
  EXPECT_REFUSED(build(s_, {x_, y_}, {.in_place = {{x_, twice_}}}), "names twice as an output");
  EXPECT_REFUSED(build(s_, {x_, y_}, {.in_place = {{x_, {}}}}), "a null tensor");
  EXPECT_REFUSED(build(s_, {x_, y_}, {.in_place = {{x_, y_}, {x_, y_}}}), "names x twice");
  EXPECT_REFUSED(build_in_place(Schedule({whole}), {x_, whole}), "i32 (n, 21)", "one type and shape");
  EXPECT_REFUSED(build_in_place(Schedule({doubled}), {x_, doubled}), "starts with the input");
}

TEST_F(InPlaceUpdate, ACallMustGiveBothTheSameMemory) {
  const Kernel kernel = build_in_place(s_, {x_, y_});
  const Array array({2, 21}, f32);
  EXPECT_REFUSED(kernel(array, Array({2, 21}, f32)), here(), "update argument 1 (x) in place", "one array for both");
  EXPECT_REFUSED(kernel(Array::wrap_strided(array.data(), {2, 21}, {1, 2}, f32), array), "in place");
  EXPECT_REFUSED(kernel(array, array.as_read_only()), "read-only");
  EXPECT_REFUSED(build(s_, {x_, y_})(array, array), "overlaps", "in_place");
}

// 3 heads of 8 numbers for each token.
class KvCache : public ::testing::Test {
 protected:
  static int64_t all_evaluations(const Kernel& kernel) {
    int64_t total = 0;
    for (const StageProfile& stage : kernel.profile()) total += stage.evaluations;
    return total;
  }
  static Array token_at(const Array& cache, int64_t position) { return cache.crop(1, position, position + 1).copy(); }

  const Expr n_ = size_var("n");
  const Tensor past_ = placeholder({3, n_, 8}, f32, "past"), token_ = placeholder({3, 1, 8}, f32, "token");
};

TEST_F(KvCache, AConcatComputesOneTokenAtAnyLength) {
  const Tensor present = op::concat({past_, token_}, 1);
  for (const bool is_automatic : {false, true}) {
    Schedule s({present});
    if (is_automatic) auto_schedule(s);
    const Kernel kernel = build_in_place(s, {past_, present, token_}, /*checked=*/true);
    for (const int64_t length : {0, 1, 10, 999}) {
      const Array cache = counting(f32, {3, 1000, 8}), before = cache.copy(), token = random_array(f32, {3, 1, 8}, 1);
      const int64_t earlier = all_evaluations(kernel);
      kernel(cache.crop(1, 0, length), cache.crop(1, 0, length + 1), token);
      EXPECT_EQ(all_evaluations(kernel) - earlier, 3 * 8);
      for (int64_t t = 0; t < 1000; ++t) {
        ASSERT_EQ(numbers_of(token_at(cache, t)), numbers_of(t == length ? token : token_at(before, t)));
      }
    }
  }
}

TEST_F(KvCache, AScatterCopiesNothing) {
  const Tensor at = placeholder({}, i64, "at");
  const Tensor present = scatter(past_, {3, 8}, [&](Expr h, Expr d) { return Update{{h, at(), d}, token_(h, 0, d)}; });
  const Schedule s({present});
  const Kernel kernel = build_in_place(s, {past_, present, token_, at}, /*checked=*/true);
  const Kernel copying = build(s, {past_, present, token_, at}, {.checked = true});
  const Array cache = counting(f32, {3, 1000, 8}), token = random_array(f32, {3, 1, 8}, 1), copy({3, 1000, 8}, f32);
  copying(cache, copy, token, 500);
  kernel(cache, cache, token, 500);
  EXPECT_EQ(first_difference(cache, copy), std::nullopt);
  EXPECT_EQ(all_evaluations(copying) - all_evaluations(kernel), 3 * 1000 * 8);
  EXPECT_LE(all_evaluations(kernel), 3 * 8);
  EXPECT_REFUSED(kernel(cache, cache, token, 1000), "1000");
}

TEST_F(KvCache, LaterStagesReadTheOldAndTheNewWithSeveralTokensAppended) {
  const Tensor tokens = placeholder({3, size_var("m"), 8}, f32, "tokens"), present = op::concat({past_, tokens}, 1);
  const Tensor totals = op::add(op::reduce_sum(present, {1}), op::reduce_sum(past_, {1}));
  const std::vector<Tensor> arguments{past_, present, tokens, totals};
  const Schedule s({present, totals});
  s[present].split(present.axis(1), 4, {.tail = Tail::shift});
  s[present].vectorize(present.axis(2));
  const Kernel kernel = build_in_place(s, arguments);
  for (const int64_t count : {0, 1, 6}) {
    const Array cache = random_array(f32, {3, 20, 8}, 2), fresh = random_array(f32, {3, count, 8}, 3), out({3, 8}, f32);
    const Given given{.inputs = {{past_, cache.crop(1, 0, 5).copy()}, {tokens, fresh}}};
    kernel(cache.crop(1, 0, 5), cache.crop(1, 0, 5 + count), fresh, out);
    EXPECT_EQ(numbers_of(out), numbers_of(reference_of(totals, given)));
    EXPECT_EQ(numbers_of(cache.crop(1, 0, 5 + count).copy()), numbers_of(reference_of(present, given)));
  }
}

}  // namespace
}  // namespace taut::test
