#include "autoschedule/search/effort.h"

#include <cmath>

#include "bound/plan.h"
#include "runtime/run_compiler.h"

namespace taut::detail {
namespace {

class WorkCounter {
 public:
  WorkCounter(const ExprMap& sizes, const Target& target) : at_sizes_(substitution(sizes)), target_(target) {}

  void add(const Realization& realization, Effort& effort) {
    const StageData& stage = *realization.stage;
    if (stage.is_input()) return;
    StageWork& own = effort.stages[stage.number];
    own.extents.clear();
    for (const Expr& extent : realization.region.extents) own.extents.push_back(std::llround(number(extent)));
    effort.bytes += number(realization.region.elements) * stage.definition->bytes_per_element();

    for (const Nest& nest : realization.nests) {
      std::vector<Loop> loops = realization.around.loops;
      loops.insert(loops.end(), nest.loops.begin(), nest.loops.end());
      double points = 1, steps = 1, copies = 1;
      for (const Loop& loop : loops) {
        const double extent = number(loop.extent);
        const double vectors = std::ceil(extent / static_cast<double>(target_.lanes(stage.definition->types[0])));
        points *= extent;
        steps *= loop.kind == LoopKind::vectorized ? vectors : extent;
        if (loop.kind == LoopKind::vectorized) copies *= vectors;
        if (loop.kind == LoopKind::unrolled) copies *= extent;
      }
      // A sliding window may compute each element just once.
      if (!nest.run->reuses.empty() && points > 0) steps *= std::min(1.0, all_points(stage) / points);
      const auto body =
          static_cast<double>(1 + std::ranges::count_if(post_order(nest.values), &Node::has_data, to_node));
      own.operations += steps * body;
      effort.operations += steps * body;
      effort.code += copies * body;
    }
  }

 private:
  static const Node& to_node(const Expr& e) { return *e.shared(); }

  double number(const Expr& e) { return e.defined() ? static_cast<double>(at_sizes_(e).as_int().value_or(0)) : 0; }

  double all_points(const StageData& stage) {
    double points = number(product_of(stage.definition->shape));
    for (const ReduceRange& range : stage.formula.ranges()) points *= number(range.extent());
    return points;
  }

  Rewriter at_sizes_;
  const Target& target_;
};

}  // namespace

Effort effort_of(const Schedule& schedule, const ExprMap& sizes, const Target& target) {
  return run_compiler({}, [&] {
    Effort effort;
    WorkCounter counter(sizes, target);
    const std::shared_ptr<Plan> plan = infer_plan(*schedule.shared(), {});
    for (const Realization& realization : plan->realizations) counter.add(realization, effort);
    return effort;
  });
}

bool cannot_win(const Effort& candidate, const Effort& best) {
  constexpr double small_code = 2000, small_memory = 64 << 20;
  return (best.operations > 0 && candidate.operations > 3 * best.operations) ||
         candidate.code > (2 * best.code) + small_code || candidate.bytes > (4 * best.bytes) + small_memory;
}

}  // namespace taut::detail
