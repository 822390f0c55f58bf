// Every random schedule is refused or right; judge.h says what right means. scripts/fuzz runs more of them.
#include <fmt/ostream.h>
#include <gtest/gtest.h>

#include <ctime>
#include <map>

#include "tests/fuzz/judge.h"
#include "tests/fuzz/workers.h"
#include "tests/support/seeds.h"

namespace taut::fuzz {
namespace {

using Kind = test::Verdict::Kind;

constexpr int seconds_to_shrink = 45;
constexpr int slow_seconds = 3;
constexpr size_t most_failures = 10;
constexpr int64_t usual_count = 300;

// The program as a test for tests/regressions.
std::string script_of(const RandomProgram& program) {
  std::string sizes;
  for (const auto& [size, value] : program.given.sizes) {
    sizes += fmt::format("{}{{{}, {}}}", sizes.empty() ? "" : ", ", fmt::streamed(size), value);
  }
  return fmt::format("TEST(Fuzzed, Case) {{\n{}  EXPECT_TRUE(matches_reference{}(s, {}{}));\n}}\n", program.script,
                     program.device == Device::cpu ? "" : "_on_gpu", program.braced(program.arguments()),
                     sizes.empty() ? "" : ", {.sizes = {" + sizes + "}}");
}

using Draw = Recipe (*)(uint64_t seed);

std::string judge_seed(Draw draw, int64_t seed) {
  const std::clock_t start = std::clock();
  Recipe recipe = draw(seed);
  const Outcome outcome = judge(generate(recipe));
  if (const std::clock_t seconds = (std::clock() - start) / CLOCKS_PER_SEC; seconds >= slow_seconds) {
    fmt::print(stderr, "seed {} took {} s\n", seed, seconds);
  }
  return to_text(outcome);
}

Outcome outcome_of(const JobResult& result) {
  return result.end == JobResult::End::returned ? outcome_from(result.text) : Outcome{Kind::wrong, result.text};
}

Outcome judge_in_a_child(const RandomProgram& program) {
  Outcome outcome;
  const auto take = [&](int64_t /*job*/, const JobResult& result) {
    outcome = outcome_of(result);
    return true;
  };
  run_in_children({.count = 1, .run = [&](int64_t /*job*/) { return to_text(judge(program)); }, .take = take});
  return outcome;
}

// A program that hangs is printed as it is, since each step of shrinking it would take minutes.
void print_as_a_test(Draw draw, int64_t seed, bool hangs) {
  Recipe recipe = draw(seed);
  RandomProgram program = generate(recipe);
  if (!hangs) {
    const std::time_t deadline = std::time(nullptr) + seconds_to_shrink;
    recipe = shrink(recipe, [&](Recipe& smaller) {
      return std::time(nullptr) < deadline && judge_in_a_child(generate(smaller)).kind == Kind::wrong;
    });
    program = generate(recipe);
    fmt::print("seed {}, shrunk: {}\n", seed, judge_in_a_child(program).detail);
  }
  fmt::print("{}\n", script_of(program));
}

struct Tally {
  // Refusals are grouped by the line of the fuzzer that they blame, and so by directive.
  struct Refusals {
    int64_t count = 0;
    std::string example = {};
  };

  int64_t accepted = 0, refused = 0, wrong = 0;
  Counts counts = {};
  std::map<std::string, Refusals> by_place = {};

  int64_t cases() const { return accepted + refused + wrong; }

  void add(const Outcome& outcome) {
    counts += outcome.counts;
    switch (outcome.kind) {
      case Kind::agrees: ++accepted; return;
      case Kind::wrong: ++wrong; return;
      case Kind::refused:
        ++refused;
        ++by_place.try_emplace(outcome.refused_at, 0, outcome.detail).first->second.count;
        return;
    }
  }

  void print() const {
    std::multimap<int64_t, std::string, std::greater<>> by_count;
    for (const auto& [place, refusals] : by_place) by_count.emplace(refusals.count, refusals.example);
    for (const auto& [count, example] : by_count) fmt::print("{:6} refused like {}\n", count, example);
    fmt::print("{} schedules: {} accepted, {} refused, {} wrong. Of {} directives {} were refused at the call.\n",
               cases(), accepted, refused, wrong, counts.directives, counts.refused_directives);
    if (counts.threaded_programs > 0) {
      fmt::print("{} used several threads, {} barriers, {} shuffles, {} atomics and {} asynchronous copies.\n",
                 counts.threaded_programs, counts.programs_with_barriers, counts.shuffling_programs,
                 counts.atomic_programs, counts.asynchronous_programs);
      return;
    }
    fmt::print("{} had inexact floats, {} sliding windows, {} a pack and {} a precompute.\n", counts.inexact_programs,
               counts.sliding_programs, counts.packing_programs, counts.precomputing_programs);
    fmt::print("{} had a recurrence, {} ran on views and {} in place.\n", counts.recurring_programs,
               counts.programs_on_views, counts.programs_in_place);
    fmt::print(
        "{} reads were proved; {} schedules needed a larger limit for it. In {} schedules, {} claims are not affine.\n",
        counts.proved_reads, counts.retried_proofs, counts.undecided_programs, counts.not_affine_claims);
  }

  // A fuzzer whose programs are all refused, or a verifier that gives up on all, would find nothing wrong.
  void expect_that_much_was_tried() const {
    EXPECT_GT(accepted, 2 * refused);
    EXPECT_GT(counts.inexact_programs, accepted / 50);
    EXPECT_GT(counts.sliding_programs, accepted / 50);
    EXPECT_GT(counts.packing_programs, accepted / 100);
    EXPECT_GT(counts.precomputing_programs, accepted / 100);
    EXPECT_GT(counts.recurring_programs, accepted / 50);
    EXPECT_GT(counts.programs_on_views, accepted / 50);
    EXPECT_GT(counts.programs_in_place, accepted / 100);
    EXPECT_LT(counts.undecided_programs, accepted / 10);
  }
};

Tally judge_seeds(Draw draw) {
  const test::Seeds seeds = test::seeds_from_environment("TAUT_FUZZ", usual_count);
  Tally tally;
  std::vector<std::pair<int64_t, bool>> failures;
  const auto take = [&](int64_t job, const JobResult& result) {
    const Outcome outcome = outcome_of(result);
    tally.add(outcome);
    if (outcome.kind == Kind::wrong) {
      ADD_FAILURE() << "seed " << seeds.first + job << ": " << outcome.detail;
      failures.emplace_back(seeds.first + job, result.end == JobResult::End::hung);
    }
    if (tally.cases() % 1000 == 0) fmt::print(stderr, "{} of {} done\n", tally.cases(), seeds.count);
    return failures.size() < most_failures;
  };
  run_in_children({.count = seeds.count,
                   .run = [&](int64_t job) { return judge_seed(draw, seeds.first + job); },
                   .take = take,
                   .processes = seeds.processes});

  tally.print();
  for (const auto& [seed, hangs] : failures) print_as_a_test(draw, seed, hangs);
  return tally;
}

TEST(Fuzzer, RandomSchedulesAreRefusedOrRight) {
  const Tally tally = judge_seeds(random_recipe);
  if (tally.cases() >= usual_count) tally.expect_that_much_was_tried();
}

TEST(Fuzzer, RandomGpuSchedulesAreRefusedOrRight) {
  const Tally tally = judge_seeds(random_recipe_for_gpu);
  if (tally.cases() < usual_count) return;
  EXPECT_GT(tally.counts.threaded_programs, tally.cases() / 2);
  EXPECT_GT(tally.counts.programs_with_barriers, tally.cases() / 10);
  EXPECT_GT(tally.counts.shuffling_programs, tally.cases() / 50);
  EXPECT_GT(tally.counts.atomic_programs, 0);
  EXPECT_GT(tally.counts.asynchronous_programs, 0);
}

TEST(Fuzzer, ShrinksAFailureToTheStepsThatCauseIt) {
  const auto vectorizes = [](Recipe& recipe) {
    return generate(recipe).script.find(".vectorize(") != std::string::npos;
  };
  uint64_t seed = 0;
  Recipe recipe;
  while (recipe.stages.size() < 3 || recipe.directives.size() < 10 || !vectorizes(recipe)) {
    recipe = random_recipe(seed++);
  }

  recipe = shrink(recipe, vectorizes);
  EXPECT_TRUE(vectorizes(recipe));
  EXPECT_EQ(recipe.stages.size(), 1);
  EXPECT_EQ(recipe.directives.size(), 1);
}

}  // namespace
}  // namespace taut::fuzz
