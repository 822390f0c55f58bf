// Cutting up and joining shapes and indices.
#pragma once

#include <taut/reduce.h>

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace taut::op {

// The members from `begin` up to but without `end`.
inline Tuple part_of(const Tuple& whole, size_t begin, size_t end) {
  return {whole.begin() + static_cast<ptrdiff_t>(begin), whole.begin() + static_cast<ptrdiff_t>(end)};
}

// joined({{a, b}, {c}}) is {a, b, c}.
inline Tuple joined(std::initializer_list<Tuple> parts) {
  Tuple whole;
  for (const Tuple& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

// replaced({a, b, c}, 1, x) is {a, x, c}.
inline Tuple replaced(Tuple whole, size_t position, const Expr& member) {
  whole[position] = member;
  return whole;
}

// flagged({true, false, true}) is {0, 2}.
inline std::vector<int64_t> flagged(const std::vector<bool>& flags) {
  std::vector<int64_t> axes;
  for (int64_t d = 0; d < std::ssize(flags); ++d) {
    if (flags[d]) axes.push_back(d);
  }
  return axes;
}

}  // namespace taut::op
