// The automatic schedule of every random graph gives the reference's values.
#include <gtest/gtest.h>

#include "autoschedule/scheduler.h"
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
void expect_right_after_auto_schedule(RandomProgram& program, int64_t cache_bytes = Caches().l2_bytes) {
  const std::vector<Tensor> arguments = program.arguments();
  try {
    lower(program.schedule, arguments, {.device = program.device});
  } catch (const Error& error) {
    EXPECT_FALSE(test::is_internal(error)) << error.what() << "\n" << program.script;
    return;
  }
  std::string choices;
  Outcome outcome;
  try {
    // With a tiny cache, even these tensors meet the rules for large ones.
    Target target = find_target();
    target.caches = {.l1_bytes = cache_bytes / 8, .l2_bytes = cache_bytes, .l3_bytes = 8 * cache_bytes};
    target.device = program.device;
    detail::Precomputation ahead;
    detail::schedule_free_stages(program.schedule, target, ahead, Location::current());
    choices = program.schedule.trace().as_cpp();
    outcome = judge(program);
  } catch (const Error& error) {
    outcome = {test::is_internal(error) ? Verdict::Kind::wrong : Verdict::Kind::refused, error.what()};
  }
  const bool is_excused =
      outcome.kind == Verdict::Kind::refused && test::evaluate_reference(arguments, program.given).may_fail;
  EXPECT_TRUE(outcome.kind == Verdict::Kind::agrees || is_excused) << outcome.detail << "\n"
                                                                   << program.script << choices;
}

class AutoScheduleFuzzer : public ::testing::TestWithParam<Device> {};
INSTANTIATE_TEST_SUITE_P(Devices, AutoScheduleFuzzer, ::testing::Values(Device::cpu, Device::simulated),
                         [](const auto& info) { return info.param == Device::cpu ? "Cpu" : "Gpu"; });

TEST_P(AutoScheduleFuzzer, RandomGraphsAreRight) {
  for_each_seed(100, [](Recipe& recipe) {
    RandomProgram program{.device = GetParam()};
    define_graph(program, recipe.stages);
    program.schedule = Schedule(program.outputs);
    expect_right_after_auto_schedule(program);
  });
}

TEST_P(AutoScheduleFuzzer, PartlyScheduledGraphsAreRight) {
  for_each_seed(50, [](Recipe& recipe) {
    RandomProgram program{.device = GetParam()};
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
  switch (choose.below(15)) {
    case 0: return op::matmul(x, operand({width, other}));
    case 1: return op::matmul(x, op::transpose(operand({1, other, width}), {0, 2, 1}));
    case 2:
      return op::conv(x, operand({other, *x.shape()[1].as_int(), 2}),
                      {.strides = {choose.between(1, 2)}, .pad_before = {1}});
    case 3: return op::relu(op::add(x, operand({width})));
    case 4: return op::subtract(x, op::reduce_max(x, {choose.between(1, 2)}, {.keep_dims = true}));
    case 5: return op::transpose(x, {0, 2, 1});
    case 6: return op::max_pool(op::transpose(x, {0, 2, 1}), {2}, {.pad_after = {1}});
    case 7: return op::cumsum(x, choose.between(1, 2));
    case 8:
      return compute(x.shape(),
                     [&](Expr b, Expr i, Expr j) { return select((i + j) % 2 == 0, x(b, i / 2, j / 2), x(b, i, j)); });
    case 9:
      return compute(x.shape(), [&](Expr b, Expr i, Expr j) {
        return x(b, max(i - 1, 0), j) * x(b, i, j) / (abs(x(b, i, j)) % 7 + 1);
      });
    case 10: return op::reduce_sum(x, {1}, {.keep_dims = true});
    case 11: return op::matmul(op::transpose(x, {0, 2, 1}), x);
    case 12: {
      const Tensor w = operand({*x.shape()[1].as_int(), other});
      return compute({x.shape()[0], width, other}, [&](Expr b, Expr i, Expr j) {
        const Axis k = reduce_axis(min(i + 1, x.shape()[1]), "k");
        return sum(x(b, k, i) * w(k, j), {k});
      });
    }
    case 13:
      return compute({x.shape()[0], x.shape()[1] * width, 3},
                     [&](Expr b, Expr i, Expr c) { return x(b, i / width, i % width) + cast(x.dtype(), c); });
    default: return op::reshape(x, {x.shape()[0], width, x.shape()[1]});
  }
}

TEST_P(AutoScheduleFuzzer, RandomLayersAreRight) {
  for_each_seed(30, [](Recipe& recipe) {
    Tape tape;
    for (const Tape& part : recipe.stages) tape.insert(tape.end(), part.begin(), part.end());
    Choices choose(tape);
    RandomProgram program{.device = GetParam()};
    // Integers, whose sums are the same in any order.
    Tensor x = program.inputs.emplace_back(placeholder({choose.chance(30) ? size_var("n") : Expr(choose.between(1, 2)),
                                                        choose.among({2, 9, 17, 66}), choose.among({5, 16, 35, 70})},
                                                       DType::i32));
    if (!x.shape()[0].as_int()) program.given.sizes = {{x.shape()[0], 37}};
    for (int layers = choose.between(1, 4); layers > 0; --layers) {
      if (std::max(*x.shape()[1].as_int(), *x.shape()[2].as_int()) <= 100) x = next_layer(x, choose, program);
    }
    program.outputs = {x};
    program.schedule = Schedule({x});
    program.script = graph::to_string({x});
    expect_right_after_auto_schedule(program, choose.among({256, 8 << 10, 1 << 20}));
  });
}

}  // namespace
}  // namespace taut::fuzz
