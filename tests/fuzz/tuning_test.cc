// Whatever the search proposes for a random graph gives the reference's values.
#include <gtest/gtest.h>

#include "autoschedule/search/tuner.h"
#include "tests/fuzz/judge.h"
#include "tests/support/differential.h"
#include "tests/support/seeds.h"

namespace taut::fuzz {
namespace {

// Gives the number of schedules that it has checked.
int check_proposals(const RandomProgram& program, int64_t seed) {
  const std::vector<Tensor> arguments = program.arguments();
  const std::vector<Array> arrays = test::arrays_for(arguments, program.given);
  std::vector<detail::KernelToTune> kernels{
      {program.schedule, arguments, {arrays.begin(), arrays.begin() + std::ssize(program.inputs)}}};
  int checked = 0;
  bool has_proposed = false;
  const auto check = [&](const auto& /*problem*/, const Trace& /*best*/, const std::vector<Trace>& traces) {
    for (const Trace& trace : traces) {
      RandomProgram tried = program;
      tried.schedule = Schedule(program.outputs);
      tried.schedule.replay(trace, program.code);
      const Outcome verdict = judge(tried);
      EXPECT_NE(verdict.kind, test::Verdict::Kind::wrong) << verdict.detail << program.script << trace.as_cpp();
      checked += verdict.kind == test::Verdict::Kind::agrees ? 1 : 0;
    }
    has_proposed = true;
    return std::vector(traces.size(), HUGE_VAL);
  };
  const detail::TrialFarm farm{[&] { return has_proposed ? 0 : 3; }, check};
  const TuneOptions options{.progress = [&](const TuneProgress& /*progress*/) { return !has_proposed; },
                            .cached = false,
                            .seed = static_cast<uint64_t>(seed),
                            .quiet = true};
  try {
    detail::tune_kernels(kernels, options, &farm, Location::current());
  } catch (const Error& error) {  // The graph has an element that fails, or the directives are illegal.
    EXPECT_FALSE(test::is_internal(error) || has_proposed) << error.what() << "\n" << program.script;
  }
  return checked;
}

TEST(TuningFuzzer, ProposalsAreRight) {
  const test::Seeds seeds = test::seeds_from_environment("TAUT_FUZZ", 16);
  int checked = 0;
  for (int64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Recipe recipe = random_recipe(seed);
    recipe.directives.resize(std::min<size_t>(recipe.directives.size(), seed % 3));
    checked += check_proposals(generate(recipe), seed);
  }
  EXPECT_GE(checked, (seeds.end() - seeds.first) / 2);
}

}  // namespace
}  // namespace taut::fuzz
