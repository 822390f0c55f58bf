// Arrays that are not dense or not to be written, and kernels that are called on them.
#include "tests/arguments/views.h"

#include <set>
#include <thread>

#include "runtime/array.h"
#include "runtime/strides.h"
#include "tests/support/files.h"

namespace taut::test {
namespace {

using enum DType;

TEST(View, ACropSharesItsStorageAndGivesItsValuesOnlyIfDense) {
  const Array whole = counting(i32, {3, 4}), columns = whole.crop(1, 1, 3), rows = whole.crop(0, 1, 3);
  EXPECT_EQ(columns.data(), &whole.values<int32_t>()[1]);
  EXPECT_THAT(columns.strides(), ElementsAre(4, 1));
  EXPECT_THAT(numbers_of(columns.copy()), ElementsAre(1, 2, 5, 6, 9, 10));
  EXPECT_THAT(numbers_of(reference_of(constant(columns))), ElementsAre(1, 2, 5, 6, 9, 10));
  EXPECT_REFUSED(columns.values<int32_t>(), here(), "not dense", "(3, 2)", "(4, 1)", "copy()");
  EXPECT_EQ(rows.values<int32_t>()[0], 4);
  EXPECT_EQ(whole.crop(1, 4, 4).size(), 0);
  EXPECT_REFUSED((void)whole.crop(1, 2, 5), here(), "2..5 along axis 1");
  EXPECT_REFUSED((void)whole.crop(2, 0, 0), "axis 2");
  EXPECT_REFUSED(Array::wrap_strided(whole.data(), {3, 4}, {1}, i32), here(), "2 axes, but 1 strides");
  EXPECT_REFUSED(Array::wrap_strided(whole.data(), {3, 4}, {INT64_MIN, 1}, i32), "spans more than");
}

using ViewFile = InFolder;

TEST_F(ViewFile, HoldsTheElementsInRowMajorOrder) {
  const Array dense = counting(i16, {2, 3});
  save_npy(path("a.npy"), Spread(dense, {-1, 5}).view());
  EXPECT_EQ(first_difference(load_npy(path("a.npy")), dense), std::nullopt);
}

TEST(View, OverlapIsFoundJustWhereAByteIsShared) {
  std::mt19937 random(1);
  const Array storage({1024}, u8);
  const auto draw = [&](std::set<int64_t>& bytes) {
    const DType type = std::array{u8, u16, f32}[random() % 3];
    const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
    const std::vector<int64_t> shape{1 + below(3), 1 + below(4)}, strides{below(21) - 10, below(9) - 4};
    const int64_t first = 500 + (4 * below(8));
    for (const int64_t offset : offsets_of(shape, strides)) {
      for (int k = 0; k < byte_size(type); ++k) bytes.insert(first + (offset * byte_size(type)) + k);
    }
    return Array::wrap_strided(&storage.values<uint8_t>()[first], shape, strides, type);
  };
  for (int trial = 0; trial < 5000; ++trial) {
    std::set<int64_t> of_a, of_b;
    const Array a = draw(of_a), b = draw(of_b);
    ASSERT_EQ(detail::may_overlap(*a.shared(), *b.shared()), std::ranges::find_first_of(of_a, of_b) != of_a.end());
    ASSERT_TRUE(std::ssize(of_a) == a->bytes || detail::may_overlap_itself(*a.shared()));
  }
}

// One kernel is called on crops, on any strides, on a mix of those and dense arrays, and on dense arrays.
void expect_right_on_views(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given = {}) {
  std::mt19937 random(7);
  const std::vector<Array> arrays = arrays_for(arguments, given),
                           expected = evaluate_reference(arguments, given).arrays;
  for (const bool checked : {true, false}) {
    const Kernel kernel = build(s, arguments, {.checked = checked});
    for (int round = 0; round < 6; ++round) {
      std::vector<Spread> spreads;
      std::vector<Array> views;
      for (const Array& array : arrays) {
        const bool is_dense = round == 5 || (round == 4 && views.size() % 2 == 0);
        spreads.emplace_back(array, is_dense ? array.strides() : random_strides(array.shape(), round < 2, random),
                             round % 2 == 0 ? Fence::after : Fence::before);
        views.push_back(spreads.back().view());
      }
      kernel.run(views);
      for (size_t k = 0; k < arrays.size(); ++k) {
        EXPECT_EQ(first_difference(spreads[k].elements(), expected[k]), std::nullopt) << round << " " << k;
        EXPECT_TRUE(spreads[k].has_untouched_gaps()) << round << " " << k;
      }
    }
  }
}

class Views : public ::testing::Test {
 protected:
  const Expr n_ = size_var("n");
  const Tensor a_ = placeholder({n_, 21}, f32, "A");
  const Tensor b_ = compute({n_, 21}, [&](Expr i, Expr j) { return a_(i, j) + 1; }, "B");
};

TEST_F(Views, AStencilInVectorsAndThreadsReadsAnOutputAndStreams) {
  const Tensor c = compute({n_, 20}, [&](Expr i, Expr j) { return b_(i, j) + a_(i, j + 1); }, "C");
  const Schedule s({b_, c});
  for (const Tensor& t : {b_, c}) {
    s[t].vectorize(s[t].split(t.axis(1), 8).second);
    s[t].parallel(t.axis(0));
  }
  s[c].stream_stores();
  expect_right_on_views(s, {a_, b_, c});
}

TEST_F(Views, AProductAndATransposeUnderTheAutomaticSchedule) {
  const Tensor w = placeholder({21, 18}, f32, "W"), product = op::matmul(a_, w), turned = op::transpose(product);
  Schedule s({product, turned});
  auto_schedule(s);
  expect_right_on_views(s, {a_, w, product, turned});
}

TEST_F(Views, AGatherWithAPrefetchAndAScatter) {
  const Tensor at = placeholder({4}, i32, "at");
  const Tensor rows = compute({4, 21}, [&](Expr i, Expr j) { return a_(at(i), j); }, "rows");
  const Tensor put = scatter(a_, {4, 21}, [&](Expr i, Expr j) { return Update{{at(i), 20 - j}, rows(i, j)}; });
  const Schedule s({rows, put});
  s[rows].prefetch(a_, rows.axis(0), 2);
  expect_right_on_views(s, {a_, at, rows, put}, {.inputs = {{at, vector_of(i32, {2, 0, 1, 2})}}, .sizes = {{n_, 3}}});
}

TEST_F(Views, AScan) {
  const Tensor totals = op::cumsum(a_, 1);
  expect_right_on_views(Schedule({totals}), {a_, totals});
}

TEST_F(Views, EachResultOfATupleHasItsOwnStrides) {
  const std::vector<Tensor> t =
      compute_tuple({n_, 21}, [&](Expr i, Expr j) { return Tuple{a_(i, j) + 1, a_(i, j) * 2, cast(i32, j)}; });
  const Tensor all = op::add(t[0], t[1]);
  expect_right_on_views(Schedule({t[0], t[2], all}), {a_, t[0], t[2], all});
}

TEST_F(Views, AnExternStageGetsDenseArraysUnlessItTakesViews) {
  const Tensor reversed = extern_stage({n_, 21}, {f32}, {a_}, reverse_elements)[0];
  expect_right_on_views(Schedule({reversed}), {a_, reversed});

  const Spread in(Array({2, 21}, f32), {1, -2}), out(Array({2, 21}, f32), {30, 1});
  std::vector<Array> seen;
  const auto look = [&](const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
    seen = {inputs[0], outputs[0]};
  };
  const Tensor own = extern_stage({n_, 21}, {f32}, {a_}, {.takes_views = true}, look)[0];
  build(Schedule({own}), {a_, own})(in.view(), out.view());
  EXPECT_TRUE(seen.at(0).data() == in.view().data() && seen.at(1).data() == out.view().data());
  EXPECT_THAT(seen[0].strides(), ElementsAre(1, -2));
  EXPECT_THAT(seen[1].strides(), ElementsAre(30, 1));
}

TEST_F(Views, AnInputMayRepeatItsElementsAndAnOutputMayNot) {
  const Kernel kernel = build(Schedule({b_}), {a_, b_});
  const Array five = filled(f32, {}, 5), repeated = Array::wrap_strided(five.data(), {2, 21}, {0, 0}, f32);
  const Array out({2, 21}, f32);
  kernel(repeated, out);
  EXPECT_THAT(numbers_of(out), Each(6));
  EXPECT_REFUSED(kernel(out, repeated), here(), "argument 2 (B)", "overlap itself", "(0, 0)");
}

TEST_F(Views, CropsOfOneArrayAreRefusedOnlyIfTheyShareAnElement) {
  const Kernel kernel = build(Schedule({b_}), {a_, b_});
  const Array image({3, 42}, f32);
  kernel(image.crop(1, 0, 21), image.crop(1, 21, 42));
  EXPECT_THAT(numbers_of(image.crop(1, 21, 42).copy()), Each(1));
  EXPECT_REFUSED(kernel(image.crop(1, 0, 21), image.crop(1, 20, 41)), here(), "overlaps argument 1 (A)");
}

TEST_F(Views, ThreadsMayMeetANewLayoutTogetherAfterTheScheduleHasChanged) {
  const Schedule s({b_});
  const Kernel kernel = build(s, {a_, b_}, {.checked = true});
  s[b_].unroll(b_.axis(0));  // No build would take this.
  std::vector<std::jthread> callers;
  for (int k = 0; k < 4; ++k) {
    callers.emplace_back([&] { kernel(Array({2, 30}, f32).crop(1, 0, 21), Array({2, 21}, f32)); });
  }
  callers.clear();
  EXPECT_EQ(evaluations_in(kernel, b_), 4 * 42);
}

TEST_F(Views, AReadOnlyDLPackTensorIsAnInputButNoOutput) {
  const Kernel kernel = build(Schedule({b_}), {a_, b_});
  const Array storage({2, 21}, f32), other({2, 21}, f32);
  DLManagedTensorVersioned* lent = storage.to_dlpack_versioned();
  auto* words = reinterpret_cast<uint64_t*>(lent);  // The version, a context, a deleter, the flags and the tensor.
  EXPECT_TRUE(words[0] == 1 && words[3] == 0 && words[4] == reinterpret_cast<uintptr_t>(storage.data()));
  words[0] = 2;
  EXPECT_REFUSED(Array::from_dlpack_versioned(lent), here(), "DLPack 2.0");
  words[0] = words[3] = 1;
  const Array frozen = Array::from_dlpack_versioned(lent);
  kernel(frozen, other);
  EXPECT_REFUSED(kernel(other, frozen), here(), "argument 2 (B)", "read-only");
  EXPECT_REFUSED(kernel(other.crop(0, 0, 1), frozen.crop(0, 1, 2)), "read-only");
  EXPECT_THAT(frozen.values<const float>(), Each(0));
  EXPECT_REFUSED(frozen.values<float>(), "read-only", "const");
  EXPECT_REFUSED((void)frozen.to_dlpack(), "to_dlpack_versioned");
  EXPECT_TRUE(Array::from_dlpack_versioned(frozen.to_dlpack_versioned()).is_read_only());
  EXPECT_FALSE(frozen.copy().is_read_only());
}

}  // namespace
}  // namespace taut::test
