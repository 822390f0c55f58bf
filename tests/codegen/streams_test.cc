// Stores that bypass the caches.
#include <cstring>

#include "bench/kernels/transpose.h"
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using kernels::Transpose;
using enum DType;

// Runs a kernel with its output at each place in a cache line, between elements that it must leave alone.
void expect_right_at_any_alignment(const Schedule& s, const std::vector<Tensor>& arguments, const Given& given = {}) {
  const Array expected = reference_of(arguments.back(), given);
  const int64_t size = byte_size(expected.dtype()), line = 64 / size;
  for (const std::string& cpu : cpus_to_test()) {
    const Kernel kernel = build(s, arguments, {.cpu = cpu});
    std::vector<Array> arrays = arrays_for(arguments, given);
    for (int64_t skew = 0; skew < line; ++skew) {
      const Array actual = filled(expected.dtype(), {expected.size() + (3 * line)}, 99);
      const Array wanted = filled(expected.dtype(), actual.shape(), 99);
      const auto inside = [&](const Array& array) { return static_cast<char*>(array.data()) + ((line + skew) * size); };
      std::memcpy(inside(wanted), expected.data(), expected.size() * size);
      arrays.back() = Array::wrap(inside(actual), expected.shape(), expected.dtype());
      kernel.run(arrays);
      ASSERT_EQ(first_difference(actual, wanted), std::nullopt) << cpu << " at element " << skew;
    }
  }
}

struct Streamed {
  Streamed(const Expr& columns, DType type, int64_t lanes)
      : a(placeholder({2, columns}, type, "A")),
        b(compute(a.shape(), [&](Expr i, Expr j) { return a(1 - i, j) + 1; })) {
    std::tie(step, lane) = s[b].split(b.axis(1), lanes);
    s[b].vectorize(lane).stream_stores();
  }

  Tensor a, b;
  Schedule s{b};
  Axis step, lane;
};

TEST(StreamStores, WriteExactlyTheOutputAtAnyAlignment) {
  for (const auto& [type, lanes] : {std::pair(f32, 16), {u8, 16}, {i16, 64}, {f64, 3}}) {
    const Streamed copy(150, type, lanes);
    copy.s[copy.b].parallel(copy.step);
    expect_right_at_any_alignment(copy.s, {copy.a, copy.b});
  }
  const Transpose transpose(96, 16);
  for (const auto schedule : {&Transpose::in_registers, &Transpose::through_a_block}) {
    expect_right_at_any_alignment((transpose.*schedule)(find_target()), transpose.arguments());
  }
}

TEST(StreamStores, TakeRunsOfAnyLengthAndComputeEachElementOnce) {
  const Expr n = size_var("n");
  const Streamed copy(n, i32, 16);
  for (const int64_t length : {0, 5, 31, 32, 61}) {
    expect_right_at_any_alignment(copy.s, {copy.a, copy.b}, {.sizes = {{n, length}}});
    EXPECT_EQ(evaluations_of(copy.s, {copy.a, copy.b}, copy.b, {.sizes = {{n, length}}}), 2 * length);
  }
}

TEST(StreamStores, ArePeeledByTheAddressOfTheOutput) {
  const Streamed copy(160, f32, 16);
  EXPECT_THAT(printed(lower(copy.s, {copy.a, copy.b})), HasSubstr(".skew"));
}

}  // namespace
}  // namespace taut::test
