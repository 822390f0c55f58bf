// Decides for each map whether it is computed again at each read or stored, and which constants are precomputed.
//
//   C(i) = B(i) * 2                       each element of B is read once, so B is inlined
//   C(i) = B(i) + B(i + 1)                read twice: inlined if B is a few additions, and stored if it has an exp
//   C(i, j) = sum of B(i, k) * W(k, j)    read once for each j: stored, unless it is a plain copy
//   C(i, j) = B(j, i / 3)                 reordered, padded or read in cases: whichever the cost model finds cheaper
//
// It goes consumers first, so a stage's readers are decided by its turn, and its uses are those of stages with loops.
#include <ranges>
#include <unordered_set>

#include "autoschedule/estimates.h"
#include "autoschedule/plan.h"

namespace taut::detail {
namespace {

// The extra work, in additions per element, that is cheaper than storing the element and loading it again.
constexpr double cost_of_storing = 12;
// These keep what is inlined into one stage small, however long a chain is.
constexpr size_t most_nodes = 1000;
constexpr size_t most_copies = 16;
constexpr double least_priced_work = 1 << 14;  // In evaluations.
constexpr double cycles_to_pass_a_byte = 1.0 / 16, cycles_to_mask_a_byte = 1;
constexpr size_t most_priced_reads = 32;
// A dot product of this many terms fills its vectors.
constexpr int64_t long_depth = 16;

// In additions. Reads and index arithmetic count for nothing.
double cost_of_node(const Expr& e) {
  if (e->op == Op::read || e->op == Op::constant || !(e->has_data || is_float(e->type))) return 0;
  if (e->op == Op::div || e->op == Op::mod || e->op == Op::sqrt) return 4;
  const bool is_one_instruction = e->op == Op::fma || e->op == Op::floor || e->op == Op::ceil || e->op == Op::round;
  return op_traits(e->op).kind == OpClass::float_function && !is_one_instruction ? 16 : 1;
}

void measure_own_body(StagePlan& stage) {
  for (const Expr& e : post_order(stage.formula.expressions())) {
    stage.cost += cost_of_node(e);
    ++stage.nodes;
    if (is_comparison(e->op) && !e->has_data && !is_over_sizes(e)) stage.has_borders = true;
    if (e->op == Op::select && e->has_data && !phases_in({e->operands[0]}).empty()) stage.has_cases = true;
  }
  stage.phases = phases_in(stage.formula.values());
}

// To divide what is looked up is only arithmetic.
bool divides_an_index(const StagePlan::Use& use) {
  return std::ranges::any_of(post_order({use.read}),
                             [](const Expr& e) { return !e->has_data && (e->op == Op::div || e->op == Op::mod); });
}

bool is_by_choice(const StagePlan::Use& use) { return use.reader->has_cases; }

// It is cheaper to compute than to load: a view of another tensor, or a few operations on its indices.
bool is_trivial(const StagePlan& stage) { return stage.cost <= (stage.formula.sources().empty() ? 2 : 0); }

// Whether what lies side by side in a view lies apart in its source: along its last axis or, if that is short, along
// the one before.
bool has_own_order(const StagePlan& view) {
  const int last = last_long_axis(view.tensor);
  if (last < 0) return false;
  const int64_t run = estimate(view.tensor.shape()[last]);
  return std::ranges::any_of(find_all(view.formula.expressions(), Op::read), [&](const Expr& read) {
    const bool has_short_runs = last > 0 && run < long_depth && stride_of(read, view.formula.axes[last - 1]) > run;
    return has_short_runs || std::abs(stride_of(read, view.formula.axes[last]).value_or(2)) > 1;
  });
}

// Of a read through such a view. A contraction packs an operand itself if the columns are an axis of that, and a long
// dot product takes them along its depth.
bool suffers_from_strides(const StagePlan::Use& use) {
  const StagePlan& reader = *use.reader;
  const int last = last_long_axis(reader.tensor);
  if (reader.scan()) return reader.scan()->axis != last;
  if (!reader.reduces()) return reader.iterations() > estimated_elements(tensor_of(use.read));
  if (is_contraction(reader) && !feeds_steps(reader) && estimate(reader.tensor.shape()[last]) >= least_columns) {
    const Axis& columns = reader.formula.axes[last];
    return uses(use.read, columns) && !contains(indices_of(use.read), Expr(columns));
  }
  const std::vector<ReduceRange>& ranges = reader.formula.ranges();
  const bool is_dot = sums_products(reader) && reader.formula.sources().size() == 2 && !ranges.empty();
  return !is_dot || estimate(ranges.back().extent()) < long_depth || stride_of(use.read, ranges.back().axis) != 1;
}

// Whether the cost model can tell if it is better inlined, and the answer is worth the time. A contraction packs its
// operands, the loops of other reductions are not cut at borders, and what is looked up may be stored in slots.
bool can_price(const StagePlan& stage, double evaluations) {
  const auto is_plain = [&](const StagePlan::Use& use) {
    const StagePlan& reader = *use.reader;
    const bool pads_a_window = reader.reduces() && stage.has_borders && evaluations > 1;
    const bool is_looked_up = std::ranges::any_of(indices_of(use.read), [](const Expr& e) { return e->has_data; });
    return reader.is_free && reader.reads.size() <= most_priced_reads && !is_looked_up && !is_contraction(reader) &&
           !feeds_steps(reader) && !pads_a_window;
  };
  return estimated_elements(stage.tensor) * evaluations >= least_priced_work && !stage.is_epilogue &&
         std::ranges::all_of(stage.uses, is_plain);
}

// Whether it only pads an image for a window whose lanes run along the channels, as in a depthwise convolution or a
// pooling. A tap that falls outside is then left out for a whole vector.
bool pads_around_whole_vectors(const StagePlan& stage) {
  const Expr& value = stage.formula.values()[0];
  if (stage.uses.size() != 1 || value->op != Op::select || value->operands[0]->has_data ||
      value->operands[1]->op != Op::read || value->operands[2]->has_axis) {
    return false;
  }
  const auto& [reader, read] = stage.uses[0];
  const int channels = last_long_axis(stage.tensor), lanes = last_long_axis(reader->tensor);
  if (!reader->reduces() || !reader->is_free || is_contraction(*reader) || channels < 0 || lanes < 0) return false;
  const Axis& channel = stage.formula.axes[channels];
  return !uses(value->operands[0], channel) && stride_of(value->operands[1], channel) == 1 &&
         stride_of(read, reader->formula.axes[lanes]) == 1 && estimate(reader->tensor.shape()[lanes]) >= long_depth;
}

// Has a reader do the work of a stage in place of one read. It does not yet make the stage's own reads.
void absorb(StagePlan& reader, const StagePlan& stage, const Expr& read) {
  std::erase_if(reader.reads, [&](const Expr& other) { return other.same_as(read); });
  reader.cost += stage.cost;
  reader.nodes += stage.nodes;
  reader.has_borders = reader.has_borders || stage.has_borders;
  reader.has_cases = reader.has_cases || stage.has_cases;
  if (stage.phases.empty() || reader.phases.size() > most_nodes) return;
  Rewriter at_read = substitution(pair_up(as_exprs(stage.formula.axes), indices_of(read)));
  std::ranges::copy(at_read(stage.phases), std::back_inserter(reader.phases));
}

class InliningPlanner {
 public:
  explicit InliningPlanner(GraphPlan& plan) : plan_(plan) {}

  void decide(StagePlan& stage) {
    measure_own_body(stage);
    // A constant that only other constants read is computed with them, ahead of any call, and is not kept.
    const bool may_precompute =
        stage.is_free && stage.is_constant && !stage.data->has_fixed_storage() && stage.tensor->types.size() == 1;
    const auto is_read_ahead = [&](const StagePlan::Use& use) { return computed_ahead_.contains(use.reader); };
    const bool is_read_in_calls = stage.is_pinned || !std::ranges::all_of(stage.uses, is_read_ahead);
    const bool would_precompute = may_precompute && is_read_in_calls;

    const bool may_inline = stage.is_free && !stage.is_pinned && stage.is_map();
    const bool is_better_ahead = would_precompute && (!is_trivial(stage) || is_worth_rearranging(stage));
    if (stage.data->is_inlined() || (may_inline && !is_better_ahead && is_worth_inlining(stage))) {
      inline_into_readers(stage);
      return;
    }
    if (would_precompute) stage.place = StagePlan::Place::precomputed;
    if (may_precompute) computed_ahead_.insert(&stage);
    for (const Expr& read : find_all(stage.formula.expressions(), Op::read)) {
      if (const std::optional<StagePlan::Use> use = use_by(stage, read)) note(*use);
    }
  }

 private:
  bool is_worth_rearranging(const StagePlan& view) {
    return has_own_order(view) && std::ranges::any_of(uses_through_readers(view), suffers_from_strides);
  }

  bool is_worth_inlining(StagePlan& stage) {
    if (stage.uses.size() > most_copies) return false;
    const double elements = std::max(estimated_elements(stage.tensor), 1.0);
    double evaluations = 0;  // Of each element, if it is inlined.
    for (const StagePlan::Use& use : stage.uses) {
      if (use.reader->nodes + (stage.nodes * stage.uses.size()) > most_nodes) return false;
      evaluations += use.reader->iterations() / elements;
    }
    const std::vector<StagePlan::Use> through = uses_through_readers(stage);
    const bool is_irregular = stage.has_borders || std::ranges::any_of(through, divides_an_index);
    const bool is_chosen = std::ranges::any_of(stage.uses, is_by_choice);
    if ((is_irregular || is_chosen || !stage.phases.empty() || has_own_order(stage)) && can_price(stage, evaluations)) {
      return is_cheaper_inlined(stage, through);
    }
    if (evaluations <= 1 || (plan_.target.device == Device::cpu && pads_around_whole_vectors(stage))) return true;
    // Borders and divisions would keep the reader's inner loops from being dense vectors.
    if (is_irregular) return false;
    if (stage.cost == 0) return evaluations <= cost_of_storing || !is_worth_rearranging(stage);
    if (stage.is_epilogue) return false;
    // With two large sources, each evaluation would load twice where the stored stage loads once.
    const auto is_large = [&](const Tensor& source) { return 2 * estimated_elements(source) > elements; };
    if (std::ranges::count_if(stage.formula.sources(), is_large) > 1) return false;
    return stage.cost * (evaluations - 1) <= cost_of_storing;
  }

  // Its sources have not had their turn, and are taken to be stored.
  bool is_cheaper_inlined(const StagePlan& stage, const std::vector<StagePlan::Use>& through) {
    // What keeps the order of its source can be computed near its one reader, and then never leaves the cache.
    const auto is_in_step = [&](const StagePlan::Use& use) {
      return use.reader == stage.uses[0].reader && !divides_an_index(use);
    };
    const bool stays_near = !has_own_order(stage) && std::ranges::all_of(stage.uses, is_in_step);
    const auto cycles = [&](const StagePlan& trial) {
      const Nesting& best = plan_.ranking_of(workload_of(plan_, trial)).best();
      return stays_near ? best.instructions : best.cycles;
    };
    StagePlan alone = stage;
    alone.reads = find_all(stage.formula.expressions(), Op::read);
    const double bytes = estimated_elements(stage.tensor) * stage.tensor->bytes_per_element();
    double stored = cycles(alone) + (stays_near ? cycles_to_pass_a_byte * bytes : 0), inlined = 0;
    // What is read only in some cases is computed under a mask.
    if (std::ranges::any_of(stage.uses, is_by_choice)) stored += cycles_to_mask_a_byte * bytes;
    std::unordered_set<const StagePlan*> priced;
    for (const StagePlan::Use& first : stage.uses) {
      if (!priced.insert(first.reader).second) continue;
      StagePlan reader = *first.reader;
      stored += cycles(reader);
      for (const StagePlan::Use& use : stage.uses) {
        if (use.reader == first.reader) absorb(reader, stage, use.read);
      }
      for (const StagePlan::Use& use : through) {
        if (use.reader == first.reader && !contains(reader.reads, use.read)) reader.reads.push_back(use.read);
      }
      inlined += cycles(reader);
    }
    return inlined <= stored;
  }

  void inline_into_readers(StagePlan& stage) {
    stage.place = StagePlan::Place::inlined;
    for (const StagePlan::Use& use : stage.uses) absorb(*use.reader, stage, use.read);
    // The user may inline more copies than are worth following. Not all the uses of its sources are known then, so
    // those stay whole.
    if (stage.uses.size() > most_copies) stage.uses.resize(most_copies);
    const bool may_miss_uses = !stage.is_free && stage.uses.size() == most_copies;
    for (const StagePlan::Use& use : uses_through_readers(stage)) {
      if (note(use) && may_miss_uses) plan_.of(tensor_of(use.read)).is_pinned = true;
    }
  }

  // The uses that a stage's readers make of its sources if it is inlined.
  std::vector<StagePlan::Use> uses_through_readers(const StagePlan& stage) {
    const std::vector<Expr> reads = find_all(stage.formula.expressions(), Op::read);
    std::vector<StagePlan::Use> uses;
    for (const auto& [reader, at] : stage.uses) {
      for (const Expr& read : substitution(pair_up(as_exprs(stage.formula.axes), indices_of(at)))(reads)) {
        if (const std::optional<StagePlan::Use> use = use_by(*reader, read)) uses.push_back(*use);
      }
    }
    return uses;
  }

  // With its indices in normal form, so that a reshape that is undone leaves no division. Nothing if it folded away.
  std::optional<StagePlan::Use> use_by(StagePlan& reader, const Expr& e) {
    if (e->op != Op::read) return {};
    std::vector<Expr> indices = indices_of(e);
    for (Expr& index : indices) index = facts_in(reader).simplify_around_effects(index);
    return StagePlan::Use{&reader, read(tensor_of(e), indices)};
  }

  // Adds a use to its source. False if the reader makes that read already.
  bool note(const StagePlan::Use& use) {
    if (!reads_made_[use.reader].insert(use.read).second) return false;
    plan_.of(tensor_of(use.read)).uses.push_back(use);
    use.reader->reads.push_back(use.read);
    return true;
  }

  const Facts& facts_in(const StagePlan& stage) {
    const auto [entry, is_new] = facts_.try_emplace(&stage);
    Facts& facts = entry->second;
    if (!is_new) return facts;
    for (int d = 0; d < stage.tensor.rank(); ++d) {
      facts.bind(stage.formula.axes[d], integer(0), stage.tensor.shape()[d]);
    }
    for (const ReduceRange& range : stage.formula.ranges()) {
      if (is_fixed_range(range)) facts.bind(range.axis, range.begin, range.end);
    }
    return facts;
  }

  GraphPlan& plan_;
  std::unordered_map<const StagePlan*, Facts> facts_;
  std::unordered_map<const StagePlan*, std::unordered_set<Expr>> reads_made_;
  std::unordered_set<const StagePlan*> computed_ahead_;  // What is precomputed, or needed only for that.
};

}  // namespace

void choose_inlined_stages(GraphPlan& plan) {
  InliningPlanner planner(plan);
  for (StagePlan& stage : std::views::reverse(plan.stages)) planner.decide(stage);
}

}  // namespace taut::detail
