// What release 0.2 adds to the ways of defining a stage: recurrences, and extern stages on windows.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor start = constant(array<int32_t>({2}, {1, 5}));
  const RoundFunction doubling = [](Expr t, const std::vector<Tensor>& state) {
    return compute({2}, [&](Expr i) { return (2 * state[0](i)) + cast(DType::i32, t); });
  };
  expect(holds(recur(3, {start}, doubling)[0], {12, 44}));

  const RecurOptions options{.keep_rounds = true,
                             .until = [](const std::vector<Tensor>& state) { return state[0](0) > 4; }};
  const std::vector<Tensor> results = recur(3, start, doubling, options, "doubled");
  expect(holds(results[0], {5, 21}) && holds(results[1], {2, 10, 5, 21, 0, 0}) && holds(results[2], {2}));

  const auto needs = [](Expr i) { return InputRanges{{IndexRange{.begin = i, .end = i + 1}}}; };
  const WindowFunction add_index = [](const std::vector<TensorWindow>& in, const std::vector<TensorWindow>& out) {
    for (int64_t k = 0; k < out[0].array.size(); ++k) {
      out[0].array.values<int64_t>()[k] = in[0].array.values<const int32_t>()[k] + out[0].origin[0] + k;
    }
  };
  const Tensor sums = windowed_stage({2}, {DType::i64}, {start}, needs, add_index, "sums")[0];
  expect(holds(compute({1}, [&](Expr i) { return sums(i + 1); }), {6}));
}
