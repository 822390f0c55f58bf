// A map that depends on reductions of its own rows, as a softmax and a layer norm do, takes a block for each row:
//
//   blocks for row:  threads: top = max of x[row]
//                    threads: e = exp(x[row] - top)
//                    threads: total = sum of e
//                    threads: y[row] = e / total
//
// All cut the row among the threads alike, so `e` stays in registers and memory is read and written once.
#include <bit>
#include <ranges>

#include "autoschedule/estimates.h"
#include "autoschedule/gpu/rules.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

constexpr int64_t longest_held_row = 8192, most_held_bytes = 64 << 10;
constexpr size_t most_members = 16;

class RowGroup {
 public:
  RowGroup(GpuScheduler& scheduler, const StagePlan& root)
      : scheduler_(scheduler), root_(root), depth_(root.tensor.rank() - 1), length_(root.tensor.shape().back()) {
    for (size_t next = 0; next < members_.size() && members_.size() < most_members; ++next) {
      for (const Expr& read : members_[next]->reads) {
        const StagePlan& source = scheduler.plan.of(tensor_of(read));
        if (!has(&source) && may_join(source)) members_.push_back(&source);
      }
    }
  }

  bool has_reduction() const { return std::ranges::any_of(members_, &StagePlan::reduces); }

  void schedule() {
    int64_t lanes = length_.as_int() ? 16 : 1;
    for (const StagePlan* member : members_) {
      if (const Axis along = row_axis(*member); along.defined()) lanes = std::min(lanes, lanes_on_gpu(*member, along));
    }
    const int64_t length = estimate(length_);
    while (length % lanes != 0 || length / lanes < warp_threads) lanes /= 2;
    const auto threads = static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::clamp(length / lanes / 2, warp_threads, 2 * usual_block_threads)));

    const std::vector<Axis> rows(root_.formula.axes.begin(), root_.formula.axes.end() - 1);
    int64_t held_bytes = 0;
    for (const StagePlan* member : members_) {
      scheduler_.done.insert(member);
      const Stage stage = scheduler_.s[member->tensor];
      const Axis along = row_axis(*member);
      if (member != &root_ && member->is_map() && along.defined()) {
        for (const DType type : member->tensor->types) held_bytes += length * byte_size(type);
        if (!is_held() || held_bytes > most_held_bytes) {
          stage.compute_inline(scheduler_.where);
          continue;
        }
      }
      if (member != &root_) stage.compute_at(scheduler_.s[root_.tensor], rows.back(), scheduler_.where);
      if (along.defined()) cut_row(*member, along, threads, lanes, rows);
    }
  }

 private:
  bool has(const StagePlan* stage) const { return std::ranges::count(members_, stage) > 0; }
  bool is_held() const { return length_.as_int().value_or(INT64_MAX) <= longest_held_row; }

  // The loop that runs along the row. Null if the stage has just one value for it.
  Axis row_axis(const StagePlan& stage) const {
    if (stage.reduces()) return stage.formula.ranges()[0].axis;
    const bool is_row = stage.tensor.rank() > depth_ && stage.tensor.shape()[depth_].same_as(length_);
    return is_row ? stage.formula.axes[depth_] : Axis();
  }

  bool may_join(const StagePlan& stage) const {
    const std::vector<Expr>& shape = stage.tensor.shape();
    if (!scheduler_.may_attach(stage) || stage.tensor.rank() < depth_ || stage.tensor.rank() > depth_ + 1) return false;
    const auto stays_in_row = [&](const StagePlan::Use& use) {
      const std::vector<Expr> indices = indices_of(use.read);
      for (int d = 0; d < depth_ && has(use.reader); ++d) {
        if (!shape[d].same_as(root_.tensor.shape()[d])) return false;
        if (shape[d].as_int() != 1 && !indices[d].same_as(use.reader->formula.axes[d])) return false;
      }
      return has(use.reader) && !std::ranges::any_of(indices, [](const Expr& index) { return index->has_data; });
    };
    if (!std::ranges::all_of(stage.uses, stays_in_row)) return false;
    const bool has_one_value = stage.tensor.rank() == depth_ || shape[depth_].as_int() == 1;
    if (stage.is_map()) return has_one_value || shape[depth_].same_as(length_);
    const std::vector<ReduceRange>& ranges = stage.formula.ranges();
    return stage.reduces() && has_one_value && stage.formula.combiner().algebra == Algebra::commutative &&
           ranges.size() == 1 && ranges[0].begin.as_int() == 0 && ranges[0].end.same_as(length_);
  }

  void cut_row(const StagePlan& stage, const Axis& along, int64_t threads, int64_t lanes,
               const std::vector<Axis>& rows) const {
    GpuScheduler::Layout layout{.serial = scheduler_.s[stage.tensor].loops()};
    layout.serial.pop_back();
    if (&stage == &root_) layout = {.blocks = rows};
    Axis vectors = along;
    if (lanes > 1) std::tie(vectors, layout.lanes) = scheduler_.split(stage.tensor, along, lanes);
    const auto [turn, thread] = scheduler_.split(stage.tensor, vectors, threads);
    layout.threads = {thread};
    (is_held() ? layout.unrolled : layout.inner) = {turn};
    scheduler_.arrange(stage.tensor, layout);
  }

  GpuScheduler& scheduler_;
  const StagePlan& root_;
  int depth_;  // The axes before the row's.
  Expr length_;
  std::vector<const StagePlan*> members_{&root_};  // Consumers first.
};

}  // namespace

bool schedule_rows_on_gpu(GpuScheduler& scheduler, const StagePlan& root) {
  if (!root.is_map() || root.tensor.rank() < 2 || estimate(root.tensor.shape().back()) < warp_threads) return false;
  RowGroup group(scheduler, root);
  if (!group.has_reduction()) return false;
  group.schedule();
  return true;
}

}  // namespace taut::detail
