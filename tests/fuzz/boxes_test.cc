// A box of a random graph's output, computed from just the parts that it needs, has the values of the whole.
#include <gtest/gtest.h>

#include <random>

#include "graph/boxes/box_set.h"
#include "graph/cut.h"
#include "tests/fuzz/program.h"
#include "tests/support/differential.h"
#include "tests/support/seeds.h"

namespace taut::fuzz {
namespace {

Array cropped_to(Array array, const Box& box) {
  for (int64_t d = 0; d < std::ssize(box.begin); ++d) array = array.crop(d, box.begin[d], box.end[d]);
  return array.copy();
}

// Null if the graph has an element that fails.
Array whole_of(const Schedule& schedule, std::vector<Tensor> arguments, std::vector<Array> arrays) try {
  const Tensor output = arguments.emplace_back(schedule.tensors().back());
  arrays.emplace_back(output.shape(), output.dtype());
  build(schedule, arguments, {.strict_floats = true}).run(arrays);
  return arrays.back();
} catch (const Error&) {
  return {};
}

bool check_boxes(const RandomProgram& program, int64_t seed) {
  const Tensor output(program.outputs.back().shared(), 0);
  if (!detail::needs_of(program.arguments()).sizes.empty()) return false;
  const std::vector<Array> inputs = test::arrays_for(program.inputs, program.given);
  const Schedule schedule({output});
  const Array whole = whole_of(schedule, program.inputs, inputs);
  if (!whole.defined()) return false;

  std::mt19937_64 random(seed);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
  std::vector<int64_t> tile;
  for (const int64_t extent : whole.shape()) tile.push_back(1 + up_to(extent));
  const BoxKernel kernel =
      build_for_boxes(schedule, program.inputs, tile, {.checked = seed % 2 == 0, .strict_floats = true});
  for (int k = 0; k < 8; ++k) {
    Box box;
    for (const int64_t extent : whole.shape()) {
      const int64_t begin = box.begin.emplace_back(up_to(std::max<int64_t>(extent - 1, 0)));
      box.end.push_back(std::min(extent, begin + 1 + up_to(extent / 2)));
    }
    std::vector<std::vector<TensorWindow>> windows;
    for (const std::vector<Box>& parts : kernel.needs(box)) {
      const Array& input = inputs[windows.size()];
      windows.emplace_back();
      for (const Box& part : parts) windows.back().push_back({cropped_to(input, part), part.begin});
    }
    EXPECT_EQ(test::first_difference(kernel.run(box, windows)[0], cropped_to(whole, box)), std::nullopt)
        << detail::box_text(box) << "\n"
        << program.script;
  }
  return true;
}

TEST(BoxFuzzer, ABoxEqualsThatPartOfTheWhole) {
  const test::Seeds seeds = test::seeds_from_environment("TAUT_FUZZ", 60);
  int checked = 0;
  for (int64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Recipe recipe = random_recipe(seed);
    RandomProgram program;
    define_graph(program, recipe.stages);
    EXPECT_NO_THROW(checked += check_boxes(program, seed) ? 1 : 0) << program.script;
  }
  EXPECT_GE(checked, (seeds.end() - seeds.first) / 5);
}

}  // namespace
}  // namespace taut::fuzz
