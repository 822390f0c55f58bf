// Schedules: how to compute. docs/schedules.md shows each primitive before and after.
#pragma once

#include <taut/accelerator.h>
#include <taut/tensor.h>
#include <taut/trace.h>

#include <array>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// What a split does when its factor does not divide the extent.
enum class Tail : uint8_t {
  guard,  ///< The last tile skips what lies beyond the end.
  shift,  ///< The last tile moves inwards, and computes some elements again.
};

/// For `split`, `split_parts` and `tile`.
struct SplitOptions {
  Tail tail = Tail::guard;
};

/// The loops and the storage of one tensor in a Schedule. A call that throws changes nothing.
class Stage : public detail::Handle<detail::ScheduleData> {
 public:
  Stage() = default;
  Stage(std::shared_ptr<detail::ScheduleData> schedule, Tensor tensor)
      : Handle(std::move(schedule)), tensor_(std::move(tensor)) {}

  /// The tensor that it computes.
  const Tensor& tensor() const { return tensor_; }
  /// The root axes as they are now, after any `cache_write` or `rfactor`.
  Axis axis(int64_t d, Location where = Location::current()) const;
  Axis reduce_axis(int64_t d, Location where = Location::current()) const;
  /// The loops, outermost first.
  std::vector<Axis> loops() const;

  /// `for axis` becomes `for outer: for inner`, where inner runs to `factor`.
  std::pair<Axis, Axis> split(const Axis& axis, int64_t factor, const SplitOptions& options = {},
                              Location where = Location::current()) const;
  /// A split by ceil(extent / parts).
  std::pair<Axis, Axis> split_parts(const Axis& axis, int64_t parts, const SplitOptions& options = {},
                                    Location where = Location::current()) const;
  /// Makes one loop of adjacent ones, given outermost first.
  Axis fuse(const std::vector<Axis>& axes, Location where = Location::current()) const;
  /// The named loops swap among their own positions, outermost first.
  Stage reorder(const std::vector<Axis>& axes, Location where = Location::current()) const;
  /// Two splits and a reorder. Gives y outer, x outer, y inner, x inner.
  std::array<Axis, 4> tile(const Axis& y, const Axis& x, int64_t y_factor, int64_t x_factor,
                           const SplitOptions& options = {}, Location where = Location::current()) const;

  /// Runs a loop of constant extent as the lanes of a vector.
  Stage vectorize(const Axis& axis, Location where = Location::current()) const;
  /// Writes out each iteration of a loop of constant extent.
  Stage unroll(const Axis& axis, Location where = Location::current()) const;
  /// Shares a loop's iterations among threads.
  Stage parallel(const Axis& axis, Location where = Location::current()) const;
  /// Gives each iteration to a block of a GPU. Several such loops must be neighbours.
  Stage gpu_blocks(const Axis& axis, Location where = Location::current()) const;
  /// Gives each iteration of a loop of constant extent to a thread of a block. Likewise.
  Stage gpu_threads(const Axis& axis, Location where = Location::current()) const;
  /// Beside each read of `source` inside a loop, fetches what that read will want `distance` iterations later.
  Stage prefetch(const Tensor& source, const Axis& axis, int64_t distance, Location where = Location::current()) const;
  /// The loops from `axis` inwards become one call of an intrinsic, whose definition they must match.
  Stage tensorize(const Axis& axis, const Intrinsic& intrinsic, Location where = Location::current()) const;

  /// Computes, in each iteration of a loop, what is read in that iteration.
  Stage compute_at(const Stage& consumer, const Axis& axis, Location where = Location::current()) const;
  /// Computes each element where it is read, and stores nothing.
  Stage compute_inline(Location where = Location::current()) const;
  /// Computes all that is read before any reader starts. This is the default.
  Stage compute_root(Location where = Location::current()) const;
  /// Keeps the storage across the loops between this one and `compute_at`: a sliding window.
  Stage store_at(const Stage& consumer, const Axis& axis, Location where = Location::current()) const;
  /// Likewise across all the loops around it.
  Stage store_root(Location where = Location::current()) const;

  /// Pads an axis's stride, in elements, up to the next value with stride % factor == offset.
  Stage storage_align(const Axis& axis, int64_t factor, int64_t offset, Location where = Location::current()) const;
  /// The named axes swap among their own positions in memory, outermost first.
  Stage reorder_storage(const std::vector<Axis>& axes, Location where = Location::current()) const;
  /// Rounds an axis's stored extent up to a multiple, and fills what lies past the last element.
  Stage pad_storage(const Axis& axis, int64_t multiple, const Expr& fill = 0,
                    Location where = Location::current()) const;
  /// Holds one interval per axis, even where slots would be smaller.
  Stage keep_box(Location where = Location::current()) const;
  /// Lowering fails if the stage needs more elements. With symbolic sizes the call does.
  Stage set_buffer_size(int64_t elements, Location where = Location::current()) const;
  /// Writes whole vectors past the caches: for a large result that is not read again soon.
  Stage stream_stores(Location where = Location::current()) const;
  /// Keeps that many copies, and fills the next ones while this one is read. Two is double buffering.
  Stage ring_buffer(int64_t copies, Location where = Location::current()) const;
  /// Has an engine fill a stage that only copies, such as a `cache_read`, in place of its loops.
  Stage copy_with(const CopyEngine& engine, Location where = Location::current()) const;

  /// Whether both are one stage of one schedule.
  bool same_as(const Stage& other) const {
    return Handle::same_as(other) && tensor_.shared() == other.tensor_.shared();
  }

 private:
  Tensor tensor_;
};

/// For `declare_scope`.
struct ScopeOptions {
  /// The most bytes that one thread may keep live in the scope.
  std::optional<int64_t> capacity = {};
  /// Each buffer starts at a multiple of this many bytes: a power of two, up to 4,096.
  int64_t alignment = 1;
};

/// For `replay`. A trace holds no code, so it has only the names of these.
struct ReplayOptions {
  std::vector<Intrinsic> intrinsics = {};
  std::vector<CopyEngine> engines = {};
};

/// How some outputs, and all that they read, are computed. A copy is independent of its source.
class Schedule : public detail::Handle<detail::ScheduleData> {
 public:
  Schedule() = default;
  /// Every stage starts at root, with its loops in the order of its definition.
  explicit Schedule(const std::vector<Tensor>& outputs, Location where = Location::current());
  Schedule(std::initializer_list<Tensor> outputs, Location where = Location::current())
      : Schedule(std::vector<Tensor>(outputs), where) {}
  Schedule(const Schedule& other);
  Schedule(Schedule&& other) = default;
  Schedule& operator=(const Schedule& other) { return *this = Schedule(other); }
  Schedule& operator=(Schedule&& other) = default;
  ~Schedule() = default;

  /// The stage of a tensor.
  Stage operator[](detail::Located<Tensor> tensor) const;
  /// One tensor per stage, inputs and caches too, producers first.
  std::vector<Tensor> tensors() const;

  /// A staged copy of `source`, which `readers` read in its place.
  Tensor cache_read(const Tensor& source, std::string_view scope, const std::vector<Tensor>& readers,
                    Location where = Location::current());
  /// Like `cache_read`, but the copy lies in panels: `axis` is cut into runs of `width`, whose number is a new first
  /// axis and whose elements are the last. Zeros fill the last panel.
  Tensor pack(const Tensor& source, const Axis& axis, int64_t width, const std::vector<Tensor>& readers,
              Location where = Location::current());
  /// A second stage that computes the same as `source`, which `readers` read in its place.
  Tensor clone_in(const Tensor& source, const std::vector<Tensor>& readers, Location where = Location::current());
  /// A new stage that takes over the computation and the reduction loops. `tensor` then copies it.
  Tensor cache_write(const Tensor& tensor, std::string_view scope, Location where = Location::current());
  /// A new stage of partial results, with this reduction loop as its first axis. `tensor` then reduces it.
  Tensor rfactor(const Tensor& tensor, const Axis& axis, Location where = Location::current());

  /// Computes these stages now, each as it is scheduled, and keeps their values as constants. They must depend on
  /// constants alone, and be computed at root.
  void precompute(const std::vector<Tensor>& stages, Location where = Location::current());

  /// Gives the caches in a scope a capacity and an alignment.
  void declare_scope(std::string_view scope, const ScopeOptions& options, Location where = Location::current());

  /// Every primitive that has succeeded on it, or on the schedule that it was copied from.
  Trace trace() const;
  /// Makes the calls of a trace that came from an equal graph. If one of them fails, nothing changes.
  void replay(const Trace& trace, Location where = Location::current());
  void replay(const Trace& trace, const ReplayOptions& options, Location where = Location::current());
  /// A tensor as a trace names it. The graph's stages are numbered as `tensors()` lists them in a new schedule, and
  /// the stages that primitives add follow. `result` picks one of several tensors that are computed together.
  Tensor tensor_by_number(int64_t stage, int64_t result = 0, Location where = Location::current()) const;
};

/// Prints each stage's place, storage and loops.
std::ostream& operator<<(std::ostream& out, const Schedule& schedule);

}  // namespace taut
#pragma GCC visibility pop
