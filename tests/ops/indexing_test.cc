#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;
using op::Combine;
using op::OutOfRange;

// Indices that are known only when the kernel runs.
struct Late {
  Late(const std::vector<int64_t>& shape, const Numbers& values, DType type = i64)
      : tensor(placeholder(shape, type, "at")), given{{{tensor, array_of(type, shape, values)}}} {}

  Tensor tensor;
  Given given;
};

Tensor narrowed(const Tensor& tensor) { return graph::narrow_indices({tensor})[0]; }

TEST(Gather, NegativeIndicesCountFromTheEnd) {
  const Late at({3}, {-1, -3, 0});
  EXPECT_THAT(numbers(op::gather(ramp({5}, 1), at.tensor), at.given), ElementsAre(5, 3, 1));
  EXPECT_THAT(numbers(op::gather(ramp({5}, 1), list({-1, -3, 0}, i8))), ElementsAre(5, 3, 1));
}

// The examples of the ONNX specification.
TEST(Gather, EachFormPicksWhatOnnxSays) {
  EXPECT_TRUE(gives(op::gather(ramp({3, 3}), data({1, 2}, {0, 2}, i32), -1), {3, 1, 2}, {0, 2, 3, 5, 6, 8}));
  EXPECT_TRUE(gives(op::gather(ramp({3, 2}), data({}, {1}, i32)), {2}, {2, 3}));
  EXPECT_TRUE(gives(op::gather_elements(ramp({2, 2}, 1), data({2, 2}, {0, 0, 1, 0}, i64), 1), {2, 2}, {1, 1, 4, 3}));
  EXPECT_TRUE(
      gives(op::gather_elements(ramp({3, 3}, 1), data({2, 3}, {1, -1, 0, 2, 0, 0}, i64)), {2, 3}, {4, 8, 3, 7, 2, 3}));
  const Tensor cube = ramp({2, 2, 2});
  EXPECT_TRUE(gives(op::gather_nd(cube, data({2, 2}, {0, 1, -1, 0}, i64)), {2, 2}, {2, 3, 4, 5}));
  EXPECT_TRUE(gives(op::gather_nd(cube, data({2, 1}, {1, 0}, i64), {.batch_dims = 1}), {2, 2}, {2, 3, 4, 5}));
}

TEST(Gather, EveryIntegerTypeIsAnIndexBeforeAndAfterNarrowing) {
  for (const DType type : {i8, i16, i32, i64, u8, u16, u32, u64}) {
    // An axis that is longer than the small types can count.
    const Late at({3}, {127, 0, is_unsigned(type) ? 255.0 : -45.0}, type);
    const Tensor picked = op::gather(ramp({300}), at.tensor);
    EXPECT_THAT(numbers(picked, at.given), ElementsAre(127, 0, 255)) << type;
    EXPECT_THAT(numbers(narrowed(picked), at.given), ElementsAre(127, 0, 255)) << type;
    EXPECT_EQ(operation_of(narrowed(picked)).inputs[1].dtype(), i32);
    const Tensor written = op::scatter_elements(op::full({300}, 0, f32), at.tensor, list({1, 2, 3}));
    EXPECT_EQ(numbers(written, at.given)[255], 3) << type;
  }
}

TEST(Gather, AHugeIndexIsAnErrorAndNeverItsLowBits) {
  const Late at({1}, {0x1p32 + 1});
  const Tensor picked = op::gather(ramp({5}), at.tensor);
  EXPECT_REFUSED(numbers(picked, at.given), here(-1), "gather: at(0) is 4294967297, out of range", "extent 5");
  EXPECT_REFUSED(numbers(narrowed(picked), at.given), "at(0) is 4294967297");

  const Late all_ones({1}, {0x1p64}, u64);  // As an i64 this would be -1.
  const Tensor last = op::gather(ramp({5}), all_ones.tensor);
  EXPECT_REFUSED(numbers(last, all_ones.given), "is 18446744073709551615");
  EXPECT_REFUSED(numbers(narrowed(last), all_ones.given), "is 18446744073709551615");
}

TEST(Gather, AnErrorNamesTheOperatorThePositionAndTheValue) {
  const Late at({2, 2}, {0, 1, -4, 0});
  const Tensor x = ramp({3, 3});
  EXPECT_REFUSED(numbers(op::gather_elements(x, at.tensor), at.given), here(), "gather_elements: at(1, 0) is -4");
  EXPECT_REFUSED(numbers(op::gather_nd(x, at.tensor), at.given), "gather_nd: at(1, 0) is -4");
  EXPECT_REFUSED(numbers(op::scatter_nd(x, at.tensor, ramp({2})), at.given), "scatter_nd: at(1, 0) is -4");
}

TEST(Gather, ClipAndWrapTakeAnyIndexBeforeAndAfterNarrowing) {
  const Late at({5}, {-7, -1, 5, 0x1p40, -0x1p63});
  for (const auto& [mode, expected] :
       {std::pair{OutOfRange::clip, Numbers{0, 0, 4, 4, 0}}, std::pair{OutOfRange::wrap, Numbers{3, 4, 0, 1, 2}}}) {
    const Tensor picked = op::gather(ramp({5}), at.tensor, 0, {mode});
    EXPECT_EQ(numbers(picked, at.given), expected);
    EXPECT_EQ(numbers(narrowed(picked), at.given), expected);
    EXPECT_REFUSED(numbers(op::gather(ramp({0}), at.tensor, 0, {mode}), at.given), "extent 0");
  }
  const Late pair({2}, {0x1p40, 0x1p40}, u64);
  EXPECT_THAT(numbers(narrowed(op::gather_nd(ramp({3, 7}), pair.tensor, {OutOfRange::wrap})), pair.given),
              ElementsAre(9));
}

TEST(Gather, ABadConstantIndexIsRefusedAtOnce) {
  const Tensor x = ramp({2, 5});
  EXPECT_REFUSED(op::gather(x, list({0, 5}, u8), 1), here(), "gather: constant@", "(1) is 5", "from -5 to 4");
  EXPECT_REFUSED(op::gather(x, op::reshape(list({0, -3}, i64), {2, 1})), "is -3");
  EXPECT_REFUSED(op::gather(x, op::full({3}, 2, i32)), "is 2");
  EXPECT_REFUSED(op::gather_nd(x, list({2, 4}, i32)), "constant@", "(0) is 2");
  EXPECT_REFUSED(op::scatter_elements(x, data({1, 1}, {2}, i32), ramp({1, 1})), "scatter_elements: constant@",
                 "(0, 0) is 2");
  EXPECT_REFUSED(op::gather(x, op::arange(0, 3)), "arange(2) is 2");
  EXPECT_REFUSED(op::gather(x, op::cast(list({0, 2}, i32), i64)), "constant@", "(1) is 2");
}

TEST(Gather, QuantizedDataIsFineButQuantizedOrFloatIndicesAreNot) {
  const Late at({1}, {200});
  const Tensor picked = op::gather(op::quantize(ramp({300}), 4, 0, i8), at.tensor);
  EXPECT_TRUE(operation_of(picked).inputs[1].same_as(at.tensor));
  EXPECT_THAT(numbers(op::dequantize(picked, 4, 0), at.given), ElementsAre(200));

  const Tensor levels = op::quantize(at.tensor, 2, 0, i8);
  EXPECT_REFUSED(op::gather(ramp({300}), levels), here(), "come from quantize");
  EXPECT_REFUSED(op::gather_nd(ramp({300}), op::flatten(op::cast(levels, i64))), "come from quantize");
  EXPECT_REFUSED(op::gather(ramp({300}), op::cast(op::dequantize(levels, 2, 0), i64)), "come from quantize");
  EXPECT_REFUSED(op::gather(ramp({300}), op::dequantize(levels, 2, 0)), "of type f32, but must be integers");
  EXPECT_REFUSED(op::gather(ramp({300}), list({1}, boolean)), "must be integers");
}

TEST(Gather, ShapesThatDoNotGoTogetherAreRefused) {
  const Tensor x = ramp({2, 2});
  EXPECT_REFUSED(op::gather_elements(x, list({0}, i32)), "differ in rank");
  EXPECT_REFUSED(op::gather_elements(x, op::full({1, 3}, 0, i32)), "extent 3 and the data only 2");
  EXPECT_REFUSED(op::gather_nd(x, list({0, 0, 0}, i32)), "at most 2");
  EXPECT_REFUSED(op::scatter_nd(x, list({0}, i32), ramp({3})), "3 and 2");
}

TEST(Scatter, AnIndexPastTheEndIsAnErrorAndWritesNothingThere) {
  for (const double index : {4.0, 0x1p40, -5.0}) {
    const Late at({1}, {index});
    const Tensor written = op::scatter_elements(ramp({4}), at.tensor, list({9}));
    const std::string value = std::to_string(static_cast<int64_t>(index));
    EXPECT_REFUSED(numbers(narrowed(written), at.given), "at(0) is " + value);

    Numbers memory(12, -1);
    const Array middle = Array::wrap(&memory[4], {4}, f64);
    const Tensor doubles = op::scatter_elements(ramp({4}, 0, f64), at.tensor, list({9}, f64));
    const Kernel kernel = build(Schedule({doubles}), {at.tensor, doubles});
    EXPECT_REFUSED(kernel(at.given.inputs[0].second, middle), "scatter_elements: at(0) is " + value, "extent 4");
    memory.erase(memory.begin() + 4, memory.begin() + 8);
    EXPECT_THAT(memory, Each(-1));
  }
}

TEST(Scatter, RepeatedIndicesCombineAndTheLastAssignmentWins) {
  const Late at({3}, {1, 1, 2});
  const auto scattered = [&](double base, Combine combine) {
    const Tensor start = op::full({4}, base, i32), updates = list({1, 2, 3}, i32);
    const Numbers result = numbers(op::scatter_elements(start, at.tensor, updates, 0, {combine}), at.given);
    EXPECT_EQ(numbers(op::scatter_nd(start, op::expand_dims(at.tensor, {1}), updates, {combine}), at.given), result);
    return result;
  };
  EXPECT_THAT(scattered(0, Combine::add), ElementsAre(0, 3, 3, 0));
  EXPECT_THAT(scattered(0, Combine::assign), ElementsAre(0, 2, 3, 0));
  EXPECT_THAT(scattered(5, Combine::multiply), ElementsAre(5, 10, 15, 5));
  EXPECT_THAT(scattered(2, Combine::min), ElementsAre(2, 1, 2, 2));
  EXPECT_THAT(scattered(0, Combine::max), ElementsAre(0, 2, 3, 0));
}

TEST(Scatter, WritesElementsOrWholeRows) {
  const Tensor x = op::full({2, 3}, 0, f32), two = data({1, 2}, {7, 8});
  EXPECT_THAT(numbers(op::scatter_elements(x, data({1, 2}, {-1, 0}, i8), two, 1)), ElementsAre(8, 0, 7, 0, 0, 0));
  EXPECT_THAT(numbers(op::scatter_nd(x, data({1, 1}, {-1}, i8), ramp({1, 3}, 1))), ElementsAre(0, 0, 0, 1, 2, 3));
  const Tensor far = data({1, 2}, {3, -4}, i32);
  EXPECT_THAT(numbers(op::scatter_elements(x, far, two, 0, {.out_of_range = OutOfRange::clip})),
              ElementsAre(0, 8, 0, 7, 0, 0));
  EXPECT_THAT(numbers(op::scatter_nd(x, far, list({7}), {.out_of_range = OutOfRange::wrap})),
              ElementsAre(0, 0, 0, 0, 0, 7));
}

}  // namespace
}  // namespace taut::test
