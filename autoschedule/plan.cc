// Where each stage is computed. Every rule looks at a stage's readers, so each pass goes consumers first.
#include "autoschedule/plan.h"

#include <ranges>
#include <unordered_set>

namespace taut::detail {
namespace {

using Place = StagePlan::Place;

// The extra work, in additions per element, that is cheaper than storing the element and loading it again.
constexpr double cost_of_storing = 12;
// These keep what is inlined into one stage small, however long a chain is.
constexpr size_t most_nodes = 1000;
constexpr size_t most_copies = 16;
// Likewise for what is computed inside one stage.
constexpr size_t most_guests = 32;
// A constant is precomputed up to this size, or to that of the largest tensor that it reads.
constexpr double most_precomputed_elements = 1 << 22;
// With fewer iterations than this inside it, a row is not worth its own loops.
constexpr double shortest_row = 16;

double elements_of(const Tensor& tensor) {
  double count = 1;
  for (const Expr& extent : tensor.shape()) count *= static_cast<double>(estimate(extent));
  return count;
}

bool has_call(const StageData& stage) {
  return std::ranges::any_of(stage.formula.expressions(), [](const Expr& e) { return e->has_call; });
}

bool is_touched(const StageData& stage) {
  return stage.is_placed || stage.loops_changed || stage.storage_directive() || !stage.caches.empty() ||
         !stage.attached.empty();
}

double cost_of(const Expr& e) {
  if (e->op == Op::read || e->op == Op::constant || !(e->has_data || is_float(e->type))) return 0;
  if (e->op == Op::div || e->op == Op::mod || e->op == Op::sqrt) return 4;
  const bool is_one_instruction = e->op == Op::fma || e->op == Op::floor || e->op == Op::ceil || e->op == Op::round;
  return op_traits(e->op).kind == OpClass::float_function && !is_one_instruction ? 16 : 1;
}

bool divides_an_index(const Expr& read) {
  return std::ranges::any_of(post_order({read}), [](const Expr& e) { return e->op == Op::div || e->op == Op::mod; });
}

// How many of the first indices of a read are the reader's own, over the same extents.
int shared_axes(const StagePlan& stage, const StagePlan::Use& use) {
  const std::vector<Expr> indices = indices_of(use.read);
  const Tensor& reader = use.reader->tensor;
  int d = 0;
  while (d < std::min(stage.tensor.rank(), reader.rank()) && stage.tensor.shape()[d].same_as(reader.shape()[d]) &&
         (indices[d].same_as(use.reader->formula().axes[d]) || reader.shape()[d].as_int() == 1)) {
    ++d;
  }
  return d;
}

class Planner {
 public:
  Planner(const ScheduleData& schedule, const Target& target) : target_(target) {
    for (const StageData* stage : schedule.in_order()) {
      plans_[stage->definition.get()] = &stages_.emplace_back(StagePlan{stage->tensor(), stage});
    }
  }

  std::deque<StagePlan> run() {
    note_directives();
    for (StagePlan& stage : stages_) classify(stage);
    for (StagePlan& stage : std::views::reverse(stages_)) inline_or_store(stage);
    for (StagePlan& stage : std::views::reverse(stages_)) give_tile(stage);
    for (StagePlan& stage : std::views::reverse(stages_)) join_rows(stage);
    return std::move(stages_);
  }

 private:
  StagePlan& plan_of(const Tensor& tensor) { return *plans_.at(tensor.shared().get()); }

  void note_directives() {
    std::unordered_set<const Definition*> caches;
    for (StagePlan& stage : std::views::reverse(stages_)) {
      const StageData& data = *stage.data;
      caches.insert(data.caches.begin(), data.caches.end());
      stage.is_free = data.formula.is_per_element() && !is_touched(data) && !caches.contains(data.definition.get());
      stage.is_pinned = stage.is_pinned || data.is_output || has_call(data);
      for (const Tensor& input : data.formula.whole_inputs()) plan_of(input).is_pinned = true;
      for (const Tensor& source : data.formula.sources()) ++readers_[&plan_of(source)];
      for (const Leaf& leaf : data.leaves) {
        for (const auto& prefetch : leaf.prefetches) {
          const auto source = plans_.find(prefetch.value.source.shared().get());
          if (source != plans_.end()) source->second->is_pinned = true;
        }
      }
    }
  }

  void classify(StagePlan& stage) {
    stage.is_constant = (stage.is_free || stage.data->is_input()) && !varies(*stage.data);
    double largest = most_precomputed_elements;
    for (const Tensor& tensor : stage.formula().sources()) {
      const StagePlan& source = plan_of(tensor);
      stage.is_constant = stage.is_constant && source.is_constant;
      largest = std::max(largest, elements_of(tensor));
      if (!stage.reduces() && readers_[&source] == 1 && (epilogues_.contains(&source) || is_contraction(source))) {
        epilogues_.insert(&stage);
      }
    }
    stage.is_constant = stage.is_constant && (stage.data->is_input() || elements_of(stage.tensor) <= largest);
  }

  const Facts& facts_in(const StagePlan& stage) {
    const auto [entry, is_new] = facts_.try_emplace(&stage);
    if (!is_new) return entry->second;
    for (int d = 0; d < stage.tensor.rank(); ++d) {
      entry->second.bind(stage.formula().axes[d], integer(0), stage.tensor.shape()[d]);
    }
    for (const ReduceRange& range : stage.formula().ranges()) {
      if (is_over_sizes(range.begin) && is_over_sizes(range.end)) {
        entry->second.bind(range.axis, range.begin, range.end);
      }
    }
    return entry->second;
  }

  // The uses that a stage makes of its sources: itself, or through each of its readers if it were inlined.
  std::vector<StagePlan::Use> uses_made(StagePlan& stage, bool is_inlined) {
    const std::vector<Expr> reads = find_all(stage.formula().expressions(), Op::read);
    std::vector<StagePlan::Use> made;
    const auto add = [&](StagePlan* reader, const Expr& e) {
      if (e->op != Op::read) return;
      std::vector<Expr> indices = indices_of(e);
      for (Expr& index : indices) index = facts_in(*reader).simplify_around_effects(index);
      made.push_back({reader, read(tensor_of(e), indices)});
    };
    for (const Expr& e : is_inlined ? std::vector<Expr>() : reads) add(&stage, e);
    for (const auto& [reader, at] : is_inlined ? stage.uses : std::vector<StagePlan::Use>()) {
      for (const Expr& e : substitution(pair_up(as_exprs(stage.formula().axes), indices_of(at)))(reads)) add(reader, e);
    }
    return made;
  }

  bool is_worth_inlining(StagePlan& stage) {
    const double elements = std::max(elements_of(stage.tensor), 1.0);
    double evaluations = 0;
    for (const StagePlan::Use& use : stage.uses) {
      if (use.reader->nodes + (stage.nodes * stage.uses.size()) > most_nodes) return false;
      evaluations += use.reader->iterations() / elements;
    }
    if (stage.uses.size() > most_copies) return false;
    if (evaluations <= 1) return true;
    if (stage.has_borders || std::ranges::any_of(uses_made(stage, true), divides_an_index, &StagePlan::Use::read)) {
      return false;
    }
    if (stage.cost == 0) return true;
    const auto is_large = [&](const Tensor& source) { return 2 * elements_of(source) > elements; };
    return !epilogues_.contains(&stage) && std::ranges::count_if(stage.formula().sources(), is_large) <= 1 &&
           stage.cost * (evaluations - 1) <= cost_of_storing;
  }

  void inline_or_store(StagePlan& stage) {
    for (const Expr& e : post_order(stage.formula().expressions())) {
      stage.cost += cost_of(e);
      ++stage.nodes;
      stage.has_borders = stage.has_borders || (is_comparison(e->op) && !e->has_data && !is_over_sizes(e));
    }
    const auto runs_ahead = [&](const StagePlan::Use& use) { return ahead_.contains(use.reader); };
    const bool may_run_ahead =
        stage.is_free && stage.is_constant && !stage.data->is_output && stage.tensor->types.size() == 1;
    const bool is_needed_in_calls = stage.is_pinned || !std::ranges::all_of(stage.uses, runs_ahead);
    const bool is_trivial = stage.cost <= (stage.formula().sources().empty() ? 2 : 0);
    const bool may_inline =
        stage.is_free && !stage.is_pinned && !stage.reduces() && (is_trivial || !may_run_ahead || !is_needed_in_calls);
    if (stage.data->is_inlined() || (may_inline && is_worth_inlining(stage))) {
      stage.place = Place::inlined;
      for (const StagePlan::Use& use : stage.uses) {
        use.reader->cost += stage.cost;
        use.reader->nodes += stage.nodes;
        use.reader->has_borders = use.reader->has_borders || stage.has_borders;
      }
      // The user may inline more than is worth following.
      if (stage.uses.size() > most_copies) stage.uses.resize(most_copies);
    } else {
      if (may_run_ahead && is_needed_in_calls) stage.place = Place::ahead;
      if (may_run_ahead) ahead_.insert(&stage);
      for (const StagePlan::Use& use : stage.uses) use.reader->reads.push_back(use.read);
    }
    for (const StagePlan::Use& use : uses_made(stage, stage.place == Place::inlined)) {
      if (!noted_[use.reader].insert(use.read).second) continue;
      StagePlan& source = plan_of(tensor_of(use.read));
      source.uses.push_back(use);
      source.is_pinned =
          source.is_pinned || (!stage.is_free && stage.place == Place::inlined && stage.uses.size() == most_copies);
    }
  }

  static bool may_move(const StagePlan& stage) {
    return stage.is_free && !stage.is_pinned && stage.place == Place::root && !stage.uses.empty();
  }

  static void attach(StagePlan& stage, Place place, StagePlan& host) {
    stage.place = place;
    stage.host = &host;
    host.attached.push_back(&stage);
  }

  // A contraction that one map reads, element for element, is computed in the tiles of that map.
  void give_tile(StagePlan& stage) {
    if (!is_contraction(stage)) return;
    stage.tile = choose_tile(stage, target_);
    if (!may_move(stage) || stage.uses.size() != 1) return;
    StagePlan& reader = *stage.uses[0].reader;
    if (!reader.is_free || reader.reduces() || reader.tile || has_call(*reader.data) ||
        reader.tensor.rank() != stage.tensor.rank() || shared_axes(stage, stage.uses[0]) != stage.tensor.rank()) {
      return;
    }
    reader.tile = stage.tile;
    attach(stage, Place::in_tiles, reader);
  }

  // The first axes of a stage, which its vectors leave as they are.
  int outer_axes(const StagePlan& stage) const {
    if (reduces_in_lanes(stage, target_)) return stage.tensor.rank();
    return transposed_axis(stage, target_).value_or(std::max(last_long_axis(stage.tensor), 0));
  }

  // A stage whose readers all go row by row with one root stage does so too, and then holds only a row.
  void join_rows(StagePlan& stage) {
    if (!stage.is_free || stage.tile || stage.place == Place::inlined) return;
    const int own = outer_axes(stage);
    stage.depth = own;
    while (stage.depth > 0 && stage.iterations(stage.depth) < shortest_row) --stage.depth;
    if (!may_move(stage)) return;

    const auto leader_of = [](StagePlan* member) { return member->host ? member->host : member; };
    StagePlan* leader = leader_of(stage.uses[0].reader);
    const bool is_one_per_row = !stage.reduces() && !transposed_axis(stage, target_);
    int depth = is_one_per_row ? stage.tensor.rank() : own;
    for (const StagePlan::Use& use : stage.uses) {
      depth = leader_of(use.reader) == leader ? std::min({depth, use.reader->depth, shared_axes(stage, use)}) : 0;
    }
    if (depth == 0 || leader->attached.size() >= most_guests || stage.iterations() <= stage.iterations(depth)) return;
    stage.depth = depth;
    attach(stage, Place::in_rows, *leader);
  }

  const Target& target_;
  std::deque<StagePlan> stages_;
  std::unordered_map<const Definition*, StagePlan*> plans_;
  std::unordered_map<const StagePlan*, int> readers_;
  std::unordered_map<const StagePlan*, Facts> facts_;
  std::unordered_map<const StagePlan*, std::unordered_set<Expr>> noted_;  // The reads that each stage makes.
  std::unordered_set<const StagePlan*> epilogues_;  // Maps that a contraction leads to, and to nothing else.
  std::unordered_set<const StagePlan*> ahead_;      // What is precomputed, or needed only for that.
};

}  // namespace

bool varies(const StageData& stage) {
  return stage.formula.is<Formula::Placeholder>() || stage.formula.is<Formula::Extern>() || has_call(stage) ||
         std::ranges::any_of(stage.definition->shape, uses_size) ||
         std::ranges::any_of(stage.formula.expressions(), uses_size);
}

std::deque<StagePlan> plan_stages(const ScheduleData& schedule, const Target& target) {
  return Planner(schedule, target).run();
}

}  // namespace taut::detail
