// Every random schedule is refused or gives the reference's values. scripts/fuzz runs more of them.
#include <fmt/ostream.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <map>
#include <regex>

#include "tests/fuzz/program.h"
#include "tests/support/differential.h"
#include "tests/support/seeds.h"

namespace taut::fuzz {
namespace {

using test::Verdict;

constexpr int seconds_to_shrink = 45;
constexpr int slow_seconds = 3;
constexpr int seconds_per_case = 120;
constexpr size_t cases_per_process = 50;
constexpr int most_failures = 10;
constexpr const char* hang = "it hangs";

RandomProgram generate(Recipe& recipe) {
  RandomProgram program;
  define_graph(program, recipe.stages);
  apply_directives(program, recipe.directives);
  return program;
}

std::string script_of(const RandomProgram& program) {
  std::string sizes;
  for (const auto& [size, value] : program.given.sizes) {
    sizes += fmt::format("{}{{{}, {}}}", sizes.empty() ? "" : ", ", fmt::streamed(size), value);
  }
  return fmt::format("TEST(Fuzzed, Case) {{\n{}  EXPECT_TRUE(matches_reference(s, {}{}));\n}}\n", program.script,
                     program.braced(program.arguments()), sizes.empty() ? "" : ", {.sizes = {" + sizes + "}}");
}

Verdict judge(const RandomProgram& program) try {
  if (program.fault) return {Verdict::Kind::wrong, *program.fault};
  const std::vector<Tensor> arguments = program.arguments();
  Verdict verdict = test::compare_with_reference(program.schedule, arguments, program.given);
  // A graph that cannot fail is not to blame for a refusal, so this does not throw.
  if (verdict.kind == Verdict::Kind::refused && !test::evaluate_reference(arguments, program.given).may_fail) {
    lower(Schedule(program.outputs), arguments);
  }
  return verdict;
} catch (const std::exception& exception) {
  return {Verdict::Kind::wrong, std::string("unexpected exception: ") + exception.what()};
}

// Judges programs in a child process. If one of them crashes or hangs, its verdict is the last.
std::vector<Verdict> judge_apart(std::span<const RandomProgram> programs) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child == 0) {
    for (const RandomProgram& program : programs) {
      alarm(seconds_per_case);
      const std::clock_t start = std::clock();
      const Verdict verdict = judge(program);
      if (const std::clock_t seconds = (std::clock() - start) / CLOCKS_PER_SEC; seconds >= slow_seconds) {
        fmt::print(stderr, "this case took {} s:\n{}", seconds, script_of(program));
      }
      dprintf(ends[1], "%d%s%c", static_cast<int>(verdict.kind), verdict.detail.c_str(), '\0');
    }
    _exit(0);
  }

  close(ends[1]);
  std::vector<Verdict> verdicts;
  std::string record;
  for (char c = 0; read(ends[0], &c, 1) == 1;) {
    if (c != '\0') {
      record += c;
      continue;
    }
    verdicts.push_back({static_cast<Verdict::Kind>(record[0] - '0'), record.substr(1)});
    record.clear();
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (verdicts.size() < programs.size()) {
    const bool hangs = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    verdicts.push_back(
        {Verdict::Kind::wrong, hangs ? hang : fmt::format("the process ended with wait status {}", status)});
  }
  return verdicts;
}

std::string shrunk_failure(uint64_t seed) {
  const auto judge_recipe = [](Recipe& recipe) { return judge_apart(std::vector{generate(recipe)})[0]; };
  Recipe recipe = random_recipe(seed);
  generate(recipe);
  const std::time_t deadline = std::time(nullptr) + seconds_to_shrink;
  recipe = shrink(recipe, [&](Recipe& smaller) {
    return std::time(nullptr) < deadline && judge_recipe(smaller).kind == Verdict::Kind::wrong;
  });
  return judge_recipe(recipe).detail + "\n" + script_of(generate(recipe));
}

// The first line of a refusal, without its place, its numbers and its names.
std::string reason_in(const std::string& message) {
  static const std::regex place_and_call(R"(^\S+:\d+: (\S+\(.*?\): )?)");
  static const std::regex name_or_number(R"([\w.]*\d[\w.]*)");
  const std::string cause = std::regex_replace(message.substr(0, message.find('\n')), place_and_call, "");
  return std::regex_replace(cause, name_or_number, "_");
}

struct Tally {
  int64_t accepted = 0, refused = 0, wrong = 0;
  int64_t calls = 0, refused_calls = 0;
  std::map<std::string, int64_t> reasons = {};

  int64_t cases() const { return accepted + refused + wrong; }

  void add(const RandomProgram& program, const Verdict& verdict) {
    calls += program.calls;
    refused_calls += program.refused_calls;
    if (verdict.kind == Verdict::Kind::agrees) ++accepted;
    if (verdict.kind == Verdict::Kind::wrong) ++wrong;
    if (verdict.kind != Verdict::Kind::refused) return;
    ++refused;
    ++reasons[reason_in(verdict.detail)];
  }

  void print() const {
    std::multimap<int64_t, std::string, std::greater<>> by_count;
    for (const auto& [reason, count] : reasons) by_count.emplace(count, reason);
    for (const auto& [count, reason] : by_count) {
      if (count * 200 >= refused) fmt::print("{:6} {}\n", count, reason);
    }
    fmt::print("{} schedules: {} accepted, {} refused ({}%), {} wrong. Of {} directives {} were refused at the call.\n",
               cases(), accepted, refused, 100 * refused / cases(), wrong, calls, refused_calls);
  }
};

TEST(Fuzzer, RandomSchedulesAreRefusedOrRight) {
  const auto [first_seed, count] = test::seeds_from_environment("TAUT_FUZZ", 300);
  Tally tally;
  while (tally.cases() < count && tally.wrong < most_failures) {
    std::vector<RandomProgram> programs;
    for (int64_t k = tally.cases(); k < count && programs.size() < cases_per_process; ++k) {
      Recipe recipe = random_recipe(first_seed + k);
      programs.push_back(generate(recipe));
    }
    for (size_t k = 0; const Verdict& verdict : judge_apart(programs)) {
      const int64_t seed = first_seed + tally.cases();
      if (verdict.kind == Verdict::Kind::wrong) {
        ADD_FAILURE() << "seed " << seed << ": " << verdict.detail << "\n"
                      << (verdict.detail == hang ? script_of(programs[k]) : "shrunk: " + shrunk_failure(seed));
      }
      tally.add(programs[k++], verdict);
    }
    if (tally.cases() % 1000 == 0) fmt::print(stderr, "{} of {} done\n", tally.cases(), count);
  }
  tally.print();
  if (count >= 100) {
    EXPECT_GT(tally.accepted, 2 * tally.refused);
  }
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
