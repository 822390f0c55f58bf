// A random program is a function of the choices made while generating it. Any list of numbers is a valid
// list of choices, and smaller numbers give simpler programs, so shrinking needs to know nothing of tensors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

namespace taut::fuzz {

using Tape = std::vector<uint32_t>;

struct Recipe {
  std::vector<Tape> stages, directives;
  std::vector<Tape> gpu_loops = {};  // If there are any, the program is for a GPU. The stages take them in turn.
};

Recipe random_recipe(uint64_t seed);

// A recipe that still fails, and of which no step can be dropped and no choice be set to 0.
Recipe shrink(Recipe recipe, const std::function<bool(Recipe&)>& fails);

// Reads a tape, and leaves on it just the choices that were made. Past its end every choice is 0.
class Choices {
 public:
  explicit Choices(Tape& tape) : tape_(tape) {}
  Choices(const Choices&) = delete;
  Choices& operator=(const Choices&) = delete;
  ~Choices() { tape_.resize(std::min(tape_.size(), next_)); }

  int below(size_t count) { return next_ < tape_.size() ? static_cast<int>(tape_[next_++] %= count) : 0; }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool chance(int percent) { return below(100) >= 100 - percent; }

  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }
  template <class T>
  T among(const std::vector<T>& options) {
    return options[below(options.size())];
  }

 private:
  Tape& tape_;
  size_t next_ = 0;
};

}  // namespace taut::fuzz
