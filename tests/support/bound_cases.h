// Schedules that are hard for bound inference. In each, P = A + 1 is computed at a loop of its reader C.
#pragma once

#include <taut/schedule.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace taut::test {

struct BoundProgram {
  Schedule schedule;
  std::vector<Tensor> arguments;  // A, for a gather the indices X, and C.
  Tensor producer, consumer;
};

// In elements of P.
struct Footprint {
  int64_t held;      // The most in one iteration.
  int64_t computed;  // The sum over all iterations.
};

struct BoundCase {
  std::string name;
  // Multiplies the long extents by `scale`, and keeps the tiles.
  std::function<BoundProgram(int64_t scale)> scaled;
  Footprint ideal;   // The distinct elements that C reads, found by enumeration.
  int64_t checksum;  // Of C, for the arrays of `arrays_of`.

  BoundProgram program(int64_t scale = 1) const { return scaled(scale); }
};

const std::vector<BoundCase>& bound_cases();
const BoundCase& bound_case(std::string_view name);

// One per argument: A[k] = k % 251, X[k] = (7919 k + 13) % the rows of A, and zeros for C.
std::vector<Array> arrays_of(const BoundProgram& program);

// The sum of C[k] * (k % 1009 + 1).
int64_t checksum_of(const Array& result);

}  // namespace taut::test
