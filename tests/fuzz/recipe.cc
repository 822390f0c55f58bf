#include "tests/fuzz/recipe.h"

#include <random>

namespace taut::fuzz {
namespace {

constexpr size_t tape_length = 400;

class Shrinker {
 public:
  Shrinker(Recipe recipe, const std::function<bool(Recipe&)>& fails) : best_(std::move(recipe)), fails_(fails) {}

  Recipe run() {
    for (size_t before = SIZE_MAX; weight(best_) < before;) {
      before = weight(best_);
      drop_steps(&Recipe::directives);
      drop_steps(&Recipe::stages);
      lower_choices(&Recipe::stages);
      lower_choices(&Recipe::directives);
    }
    return best_;
  }

 private:
  using Steps = std::vector<Tape> Recipe::*;

  static size_t weight(const Recipe& recipe) {
    size_t total = 0;
    for (const Steps steps : {&Recipe::stages, &Recipe::directives}) {
      for (const Tape& tape : recipe.*steps) total += 1 + tape.size() - std::ranges::count(tape, 0);
    }
    return total;
  }

  void keep_if_failing(Recipe candidate) {
    if (!candidate.stages.empty() && fails_(candidate)) best_ = std::move(candidate);
  }

  void drop_steps(Steps steps) {
    for (auto step = std::ssize(best_.*steps); step-- > 0;) {
      Recipe candidate = best_;
      (candidate.*steps).erase((candidate.*steps).begin() + step);
      keep_if_failing(std::move(candidate));
    }
  }

  void lower_choices(Steps steps) {
    for (size_t step = 0; step < (best_.*steps).size(); ++step) {
      for (size_t choice = 0; choice < (best_.*steps)[step].size(); ++choice) {
        if ((best_.*steps)[step][choice] == 0) continue;
        Recipe candidate = best_;
        (candidate.*steps)[step][choice] = 0;
        keep_if_failing(std::move(candidate));
      }
    }
  }

  Recipe best_;
  const std::function<bool(Recipe&)>& fails_;
};

}  // namespace

Recipe random_recipe(uint64_t seed) {
  std::mt19937_64 bits(seed);
  const size_t stages = 1 + bits() % (bits() % 4 == 0 ? 8 : 4);
  const size_t directives = 2 + bits() % (4 + 4 * stages);
  Recipe recipe{std::vector(stages, Tape(tape_length)), std::vector(directives, Tape(tape_length))};
  for (Tape& tape : recipe.stages) std::ranges::generate(tape, std::ref(bits));
  for (Tape& tape : recipe.directives) std::ranges::generate(tape, std::ref(bits));
  return recipe;
}

Recipe shrink(Recipe recipe, const std::function<bool(Recipe&)>& fails) {
  return Shrinker(std::move(recipe), fails).run();
}

}  // namespace taut::fuzz
