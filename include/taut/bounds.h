// How much of each tensor a schedule holds. docs/bounds.md explains the method.
#pragma once

#include <taut/schedule.h>

#include <cstdint>
#include <iosfwd>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// The storage of one stage. Each figure is the largest over all iterations.
class Region : public detail::Handle<const detail::RegionData> {
 public:
  using Handle::Handle;

  /// One per axis of the tensor.
  const std::vector<Expr>& extents() const;
  /// In elements, one per axis of the tensor.
  const std::vector<Expr>& strides() const;
  /// The size of the buffer, padding included.
  Expr allocated_elements() const;
  /// Whether it holds one interval per axis, and not slots.
  bool is_box() const;
};

/// The regions of all stages.
class Bounds : public detail::Handle<const detail::Plan> {
 public:
  using Handle::Handle;

  /// The region of one stage. An inlined stage has none.
  Region region(const Tensor& tensor, Location where = Location::current()) const;
};

/// Prints a table, with a row per stage.
std::ostream& operator<<(std::ostream& out, const Bounds& bounds);

/// For `infer_bound`.
struct BoundOptions {
  /// The most operations that isl may spend on one question. Running out costs tightness only.
  int64_t operation_limit = 20'000;
};

/// Judges the finished schedule, and works out what each stage holds and computes.
Bounds infer_bound(const Schedule& schedule, const BoundOptions& options = {});

}  // namespace taut
#pragma GCC visibility pop
