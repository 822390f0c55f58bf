// A unit is a stage at root with all that is computed for it. Its graph reads a placeholder in the place of each other
// root, and its arrays hold what those really hold, since indices and denormals depend on that.
//
//   x -> conv -> relu -> conv -> relu    has one unit at two sites:    p -> conv -> relu
//
// An inlined stage that several units read is in the graph of each, but none of them may change it.
#include "autoschedule/search/units.h"

#include <taut/auto_schedule.h>

#include "autoschedule/search/graph_key.h"
#include "graph/boxes/restate.h"
#include "graph/size_values.h"
#include "runtime/array.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

constexpr size_t most_stages_of_a_small_graph = 24;

bool is_untouched(const StageData& stage) {
  return !stage.is_input() && !stage.definition->formula.is_of_recurrence() && !stage.loops_changed &&
         !stage.placement_changed && !stage.storage_changed && stage.caches.empty() && stage.attached.empty();
}

TuningUnit as_one_unit(const std::shared_ptr<TuningProblem>& whole, const Contender& start) {
  const Schedule& given = whole->given;
  SearchSpace space{given, {}, whole->sizes, find_target(), whole->threads, false};
  for (size_t k = 0; k < given->graph_stages; ++k) {
    const Tensor& stage = given->by_number[k];
    space.is_free.push_back(is_untouched(given->stage_of(stage)) && !start.schedule()->stage_of(stage).is_input());
  }
  return {whole, space, start.trace(), {}};
}

// A root's layout concerns its readers too, so it stays as the whole has it.
bool belongs_to_unit(const Instruction& call, size_t subject, size_t root) {
  const Concern concern = primitive_traits(call.primitive).concern;
  const bool is_of_storage = concern == Concern::storage || concern == Concern::layout;
  return subject != root || !is_of_storage || call.primitive == Primitive::stream_stores;
}

class UnitFinder {
 public:
  UnitFinder(const TuningProblem& whole, const Contender& start)
      : whole_(whole), start_(start), s_(*start.schedule().shared()), owners_(owners_in(*start.trace().shared())) {
    // A root that holds only a part of its tensor is computed for its readers, so it goes with them.
    const Bounds bounds = infer_bound(start.schedule());
    for (const StageData* stage : s_.in_order()) {
      if (stage->is_input()) constant_bytes_ += bytes_of_constant(*stage);
      if (stage->number >= s_.graph_stages || stage->is_input()) continue;
      if (stage->computed.value.kind != Placement::Kind::root) continue;
      const Region region = bounds.region(stage->tensor());
      if (region.is_box() && same(region.extents(), stage->definition->shape)) roots_.insert(stage->number);
    }
    for (const size_t root : roots_) {
      for (const Tensor& member : members_of(root)) ++units_reading_[number_of(member)];
    }
  }

  std::vector<TuningUnit> units() && {
    for (const size_t root : roots_) add_site(root);
    fill_arrays();
    return std::move(units_);
  }

 private:
  static int64_t bytes_of_constant(const StageData& stage) {
    return stage.formula.is<Formula::Constant>() ? stage.formula.as<Formula::Constant>()->data->bytes : 0;
  }
  size_t number_of(const Tensor& tensor) const { return s_.stage_of(tensor).number; }
  bool ends_unit(const Tensor& t, size_t root) const {
    return number_of(t) != root && (s_.stage_of(t).is_input() || roots_.contains(number_of(t)));
  }
  std::vector<Tensor> members_of(size_t root) const {
    std::vector<Tensor> members = producers_first({s_.by_number[root]}, [&](const Tensor& t) {
      std::vector<Tensor> sources = ends_unit(t, root) ? std::vector<Tensor>() : t->formula.sources();
      for (Tensor& source : sources) source = s_.stage_of(source).tensor();
      return sources;
    });
    return members;
  }

  void add_site(size_t root) {
    const std::vector<Tensor> members = members_of(root);
    Restater restater;
    for (const Tensor& member : members) {
      if (!ends_unit(member, root)) continue;
      for (const Tensor& result : results_with(member)) {
        const Formula& formula = s_.stage_of(member).formula;
        restater.replace(result, formula.is<Formula::Constant>()
                                     ? define(result.name(), result.shape(), {result.dtype()}, formula, {})[0]
                                     : placeholder(result.shape(), result.dtype(), result.name(), {}));
      }
    }
    const std::vector<Tensor> outputs = results_with(restater.of(s_.by_number[root]));
    SearchSpace space{
        Schedule(outputs, {}), {}, {}, find_target(), whole_.threads, !s_.stage_of(s_.by_number[root]).is_output};
    const ScheduleData& own = *space.given.shared();
    space.is_free.resize(own.graph_stages);
    UnitSite site{root, std::vector<size_t>(own.graph_stages)};
    TraceEditor::Numbers inside(s_.graph_stages);
    std::vector<Tensor> arguments, stand_for;
    for (const Tensor& member : members) {
      for (const Tensor& result : results_with(member)) {
        const Tensor twin = restater.of(result);
        if (!own.stages.contains(twin.shared().get())) continue;
        const size_t number = own.stage_of(twin).number;
        site.numbers[number] = number_of(member);
        inside[number_of(member)] = number;
        space.is_free[number] =
            !ends_unit(member, root) && (number_of(member) == root || units_reading_[number_of(member)] == 1);
        if (!twin->formula.is<Formula::Placeholder>()) continue;
        arguments.push_back(twin);
        stand_for.push_back(result);
      }
    }
    const auto [known, is_new] = by_key_.try_emplace({key_of_schedule(space.given), space.is_free}, units_.size());
    if (!is_new) return units_[known->second].sites.push_back(site);

    const TraceData& trace = *start_.trace().shared();
    TraceEditor editor(space.given.trace()->graph);
    const auto is_inside = [&](size_t position, size_t subject) {
      return inside[owners_[subject]] && !ends_unit(s_.by_number[owners_[subject]], root) &&
             belongs_to_unit(trace.instructions[position], subject, root);
    };
    editor.append(trace, is_inside, inside);
    arguments.insert(arguments.end(), outputs.begin(), outputs.end());
    const bool is_cold = constant_bytes_ > space.target.caches.l3_bytes / 2;
    const auto problem =
        std::make_shared<TuningProblem>(TuningProblem{space.given, arguments, {}, whole_.threads, is_cold});
    units_.push_back({problem, space, editor.finished(), {site}});
    inputs_of_units_.push_back(stand_for);
  }

  // One more run of the whole, with the roots that the units read as its outputs.
  void fill_arrays() {
    std::vector<Tensor> arguments, outputs;
    std::vector<Array> arrays;
    std::unordered_map<Tensor, Array> values;
    const auto add = [&](const Tensor& tensor, const Array& array) {
      values.emplace(arguments.emplace_back(tensor), arrays.emplace_back(array));
    };
    const auto new_array = [](const Tensor& tensor) {
      return allocate_array(shape_at(tensor, {}), tensor.dtype(), {});
    };
    for (size_t k = 0; k < whole_.arguments.size(); ++k) add(whole_.arguments[k], whole_.arrays[k]);
    Schedule tapped = start_.schedule();
    for (const std::vector<Tensor>& inputs : inputs_of_units_) {
      for (const Tensor& input : inputs) {
        for (const Tensor& result : results_with(input)) {
          if (values.contains(result)) continue;
          add(tapped->outputs.emplace_back(result), new_array(result));
          tapped->stage_of(result).is_output = true;
          tapped->stage_of(result).storage = {};
        }
      }
    }
    build(tapped, arguments, {.threads = whole_.threads}, {}).run(arrays, {});
    for (size_t k = 0; k < units_.size(); ++k) {
      TuningProblem& problem = *units_[k].problem;
      for (const Tensor& input : inputs_of_units_[k]) problem.arrays.push_back(values.at(input));
      for (const Tensor& output : problem.given->outputs) problem.arrays.push_back(new_array(output));
    }
  }

  const TuningProblem& whole_;
  const Contender& start_;
  const ScheduleData& s_;
  std::vector<size_t> owners_;
  std::set<size_t> roots_;
  std::map<size_t, int> units_reading_;
  int64_t constant_bytes_ = 0;
  std::map<std::pair<std::string, std::vector<bool>>, size_t> by_key_;
  std::vector<TuningUnit> units_;
  std::vector<std::vector<Tensor>> inputs_of_units_;
};

}  // namespace

std::vector<TuningUnit> units_of(const std::shared_ptr<TuningProblem>& whole, const Contender& start) {
  const std::vector<Tensor> stages = whole->given.tensors();
  const auto computed = std::ranges::count_if(stages, [](const Tensor& t) { return !t->formula.is_input(); });
  const bool has_recurrence =
      std::ranges::any_of(stages, [](const Tensor& t) { return t->formula.is_of_recurrence(); });
  if (std::cmp_less_equal(computed, most_stages_of_a_small_graph) || start.root_seconds().size() < 3 ||
      has_recurrence || !whole->sizes.empty() || !whole->given->instructions.empty()) {
    return {as_one_unit(whole, start)};
  }
  return UnitFinder(*whole, start).units();
}

Trace with_units(const Trace& whole, const UnitTraces& traces) {
  std::map<size_t, size_t> root_of_replaced;
  for (const auto& [unit, trace] : traces) {
    if (unit->sites.empty()) return trace;
    for (const UnitSite& site : unit->sites) {
      for (size_t k = 0; k < site.numbers.size(); ++k) {
        if (unit->space.is_free[k]) root_of_replaced[site.numbers[k]] = site.root;
      }
    }
  }
  TraceEditor editor(whole->graph);
  const std::vector<size_t> owners = owners_in(*whole.shared());
  editor.append(*whole.shared(), [&](size_t position, size_t subject) {
    const auto replaced = root_of_replaced.find(owners[subject]);
    return replaced == root_of_replaced.end() ||
           !belongs_to_unit(whole->instructions[position], subject, replaced->second);
  });
  for (const auto& [unit, trace] : traces) {
    const std::vector<size_t> own_owners = owners_in(*trace.shared());
    const std::vector<bool>& is_free = unit->space.is_free;
    for (const UnitSite& site : unit->sites) {
      editor.append(*trace.shared(), [&](size_t /*position*/, size_t subject) { return is_free[own_owners[subject]]; },
                    {site.numbers.begin(), site.numbers.end()});
    }
  }
  return editor.finished();
}

double seconds_in(const TuningUnit& unit, const Contender& whole) {
  std::set<size_t> own;
  for (const UnitSite& site : unit.sites) {
    for (size_t k = 0; k < site.numbers.size(); ++k) {
      if (unit.space.is_free[k]) own.insert(site.numbers[k]);
    }
  }
  const std::vector<size_t> owners = owners_in(*whole.trace().shared());
  double total = 0;
  for (const auto& [root, seconds] : whole.root_seconds()) {
    total += unit.sites.empty() || own.contains(owners[root]) ? seconds : 0;
  }
  return total;
}

}  // namespace taut::detail
