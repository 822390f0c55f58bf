// The automatic schedule of every random graph gives the reference's values.
#include <gtest/gtest.h>

#include "tests/fuzz/judge.h"
#include "tests/support/arrays.h"
#include "tests/support/seeds.h"

namespace taut::fuzz {
namespace {

using test::Verdict;

// As many as the fuzzer of schedules is told to try, from the same seed.
void for_each_seed(int64_t usual_count, const std::function<void(Recipe&)>& check) {
  const test::Seeds seeds = test::seeds_from_environment("TAUT_FUZZ", usual_count);
  for (int64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Recipe recipe = random_recipe(seed);
    check(recipe);
  }
}

// If the schedule builds as it is, it must do so afterwards. Only a constant that fails may be refused.
void expect_right_after_auto_schedule(RandomProgram& program) {
  const std::vector<Tensor> arguments = program.arguments();
  try {
    lower(program.schedule, arguments);
  } catch (const Error& error) {
    EXPECT_FALSE(test::is_internal(error)) << error.what() << "\n" << program.script;
    return;
  }
  std::string choices;
  Outcome outcome;
  try {
    choices = auto_schedule(program.schedule);
    outcome = judge(program);
  } catch (const Error& error) {
    outcome = {test::is_internal(error) ? Verdict::Kind::wrong : Verdict::Kind::refused, error.what()};
  }
  const bool is_excused =
      outcome.kind == Verdict::Kind::refused && test::evaluate_reference(arguments, program.given).may_fail;
  EXPECT_TRUE(outcome.kind == Verdict::Kind::agrees || is_excused) << outcome.detail << "\n"
                                                                   << program.script << choices;
}

TEST(AutoScheduleFuzzer, RandomGraphsAreRight) {
  for_each_seed(100, [](Recipe& recipe) {
    RandomProgram program;
    define_graph(program, recipe.stages);
    program.schedule = Schedule(program.outputs);
    expect_right_after_auto_schedule(program);
  });
}

TEST(AutoScheduleFuzzer, PartlyScheduledGraphsAreRight) {
  for_each_seed(50, [](Recipe& recipe) {
    RandomProgram program;
    define_graph(program, recipe.stages);
    recipe.directives.resize(std::min<size_t>(recipe.directives.size(), 3));
    apply_directives(program, recipe.directives);
    expect_right_after_auto_schedule(program);
  });
}

// The random graphs are too small for tiles and rows. These chains of layers are not.
Tensor next_layer(const Tensor& x, Choices& choose, RandomProgram& program) {
  const int64_t width = *x.shape()[2].as_int();
  const auto operand = [&](const std::vector<int64_t>& shape) {
    if (choose.chance(50)) return constant(test::random_array(x.dtype(), shape, choose.below(100)));
    return program.inputs.emplace_back(placeholder(shape, x.dtype()));
  };
  const int64_t other = choose.among({1, 3, 16, 21, 70});
  switch (choose.below(7)) {
    case 0: return op::matmul(x, operand({width, other}));
    case 1: return op::matmul(x, op::transpose(operand({1, other, width}), {0, 2, 1}));
    case 2:
      return op::conv(x, operand({other, *x.shape()[1].as_int(), 2}),
                      {.strides = {choose.between(1, 2)}, .pad_before = {1}});
    case 3: return op::relu(op::add(x, operand({width})));
    case 4: return op::subtract(x, op::reduce_max(x, {choose.between(1, 2)}, {.keep_dims = true}));
    case 5: return op::transpose(x, {0, 2, 1});
    default: return op::reshape(x, {x.shape()[0], width, x.shape()[1]});
  }
}

TEST(AutoScheduleFuzzer, RandomLayersAreRight) {
  for_each_seed(20, [](Recipe& recipe) {
    Tape tape;
    for (const Tape& part : recipe.stages) tape.insert(tape.end(), part.begin(), part.end());
    Choices choose(tape);
    RandomProgram program;
    // Integers, whose sums are the same in any order.
    Tensor x = program.inputs.emplace_back(placeholder({choose.chance(30) ? size_var("n") : Expr(choose.between(1, 2)),
                                                        choose.among({2, 9, 17}), choose.among({5, 16, 35})},
                                                       DType::i32));
    if (!x.shape()[0].as_int()) program.given.sizes = {{x.shape()[0], 37}};
    for (int layers = choose.between(1, 4); layers > 0; --layers) x = next_layer(x, choose, program);
    program.outputs = {x};
    program.schedule = Schedule({x});
    program.script = graph::to_string({x});
    expect_right_after_auto_schedule(program);
  });
}

}  // namespace
}  // namespace taut::fuzz
