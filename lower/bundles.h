// Strided vector accesses that lie side by side, as the columns of a tile do. Together they touch whole rows of it,
// so code generation moves those and transposes them in registers.
#pragma once

#include <optional>
#include <vector>

#include "lower/visit.h"

namespace taut::detail {

// An access without a guard, whose offset is start + constant + lane * stride.
struct Strided {
  BufferRef buffer;
  Expr start, stride;
  int64_t constant;

  bool is_parallel_to(const Strided& other) const {
    return buffer == other.buffer && start.same_as(other.start) && stride.same_as(other.stride);
  }
};
std::optional<Strided> as_strided(const Expr& access, const Expr& lane);
// The same, unless its lanes are neighbours.
std::optional<Strided> with_gaps(const Expr& access, const Expr& lane);

// Accesses that are each one element further on than the one before: a power of two of them, but no more than there
// are lanes; or so many that they leave no gaps. A bundle of one is any other access.
using Bundle = std::vector<Expr>;

// Cuts a sequence of accesses into bundles.
std::vector<Bundle> bundles_in_order(const std::vector<Expr>& accesses, const Expr& lane, int64_t lanes);

// The bundles of several loads under some expressions.
std::vector<Bundle> bundles_of_loads(const std::vector<Expr>& roots, const Expr& lane, int64_t lanes);

// Likewise of lookups: loads whose lanes start where data says, as table[x[l]] and table[x[l] + 1] do. Each lane reads
// at most `most_bytes` of one bundle.
std::vector<Bundle> bundles_of_lookups(const std::vector<Expr>& roots, const Expr& lane, int64_t lanes,
                                       int64_t most_bytes);

}  // namespace taut::detail
