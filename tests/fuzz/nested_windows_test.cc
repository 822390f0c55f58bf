// Random directives seldom put one window inside another. Here nearly every stage is a window inside its reader.
#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/judge.h"
#include "tests/fuzz/schedule_view.h"
#include "tests/support/seeds.h"

namespace taut::fuzz {
namespace {

// Computes each stage that has just one reader at a loop of that reader, which may be split first.
void attach_as_windows(const RandomProgram& program, std::mt19937_64& bits) {
  const Schedule& s = program.schedule;
  const ScheduleView view(program);
  for (const Tensor& stage : program.stages) {
    const std::vector<Tensor> readers = view.readers_of(stage);
    if (readers.size() != 1 || s[readers[0]].loops().empty()) continue;
    const bool is_fixed = view.data(stage).has_fixed_storage() || stage->formula.is_of_recurrence();
    if (is_fixed || readers[0]->formula.is_of_recurrence() || view.data(readers[0]).is_inlined()) continue;
    const Stage reader = s[readers[0]];
    const auto any_loop = [&] { return reader.loops()[bits() % 2 == 0 ? 0 : bits() % reader.loops().size()]; };
    if (bits() % 4 == 0) {
      const Axis loop = any_loop();
      reader.split(loop, static_cast<int64_t>(2 + (bits() % 3)));
    }
    s[stage].compute_at(reader, any_loop());
    if (bits() % 5 != 0) s[stage].store_root();
  }
}

// A random graph of three to five stages.
RandomProgram nested_windows(uint64_t seed) {
  std::mt19937_64 bits(seed);
  Recipe recipe;
  while (recipe.stages.size() < 3 || recipe.stages.size() > 5) recipe = random_recipe(bits());
  recipe.directives.clear();
  RandomProgram program = generate(recipe);
  attach_as_windows(program, bits);
  return program;
}

TEST(Fuzzer, NestedWindowsAreRightAndAddNoWork) {
  const test::Seeds seeds = test::seeds_from_environment("TAUT_WINDOWS", 40);
  Counts counts;
  for (int64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    const RandomProgram program = nested_windows(seed);
    const Outcome outcome = judge(program);
    counts += outcome.counts;
    EXPECT_NE(outcome.kind, test::Verdict::Kind::wrong) << "seed " << seed << ": " << outcome.detail << "\n"
                                                        << program.script << program.schedule.trace().as_cpp();
  }
  EXPECT_GE(counts.sliding_programs, seeds.count / 2);
}

}  // namespace
}  // namespace taut::fuzz
