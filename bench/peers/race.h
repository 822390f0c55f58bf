// Checks some contenders against each other, and times them in turns on the same arrays.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "bench/peers/peers.h"

namespace peers {

inline constexpr int most_threads = 2;

struct Contender {
  enum class Kind : uint8_t {
    compiler,  // The time that `prepare` takes is measured too.
    library,
    search,   // It is prepared only once, for one thread.
    ceiling,  // Moves as many bytes, on one thread, and gives no result to check.
  };

  std::string name;
  Kind kind;
  std::function<Run(const Arrays&)> prepare;

  // The best times so far, in seconds: of a call on one thread and on two, and of `prepare`.
  std::array<double, most_threads> call = {HUGE_VAL, HUGE_VAL};
  double compile = HUGE_VAL;
};

// Lowers each contender's best times, so a second race adds to the first. The last array is the output.
// Throws if some contender's differs from that of the last one that has a result, by more than `tolerance`.
void race(std::vector<Contender>& contenders, const Arrays& arrays, int rounds, double tolerance);

}  // namespace peers
