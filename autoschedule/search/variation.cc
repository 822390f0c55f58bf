#include "autoschedule/search/variation.h"

#include <cmath>

#include "autoschedule/estimates.h"
#include "schedule/directive.h"
#include "te/tensor/operator.h"

namespace taut::detail {

Variation::Variation(const SearchSpace& space, const Trace& trace, Effort effort, std::mt19937_64& random)
    : space(space), effort_(std::move(effort)), random_(random) {
  load(*trace.shared(), {});
}

void Variation::load(const TraceData& trace, const std::vector<size_t>& erased) {
  TraceEditor editor(trace.graph, space.given->instructions.size());
  const TraceEditor::Numbers numbers = editor.append(
      trace, [&](size_t position, size_t /*subject*/) { return std::ranges::count(erased, position) == 0; });
  s = space.given;
  replay_rest(s, editor.without_precompute(), {});
  precomputed.clear();
  for (const TensorId& id : editor.precomputed()) precomputed.push_back(s->by_number[id.stage]);

  focus = numbers[focus].value_or(owners_in(trace)[focus]);
  std::unordered_map<size_t, StageWork> renumbered;
  for (auto& [number, work] : effort_.stages) {
    if (number < numbers.size() && numbers[number]) renumbered[numbers[number].value_or(0)] = std::move(work);
  }
  effort_.stages = std::move(renumbered);
}

Trace Variation::trace() const {
  const auto trace = std::make_shared<TraceData>(*s.trace().shared());
  std::vector<TensorId> ids;
  for (const Tensor& tensor : precomputed) ids.push_back(id_of(*s.shared(), tensor));
  if (!ids.empty()) trace->instructions.push_back({Primitive::precompute, {ids}});
  return Trace(trace);
}

bool Variation::is_constant(const Tensor& tensor) const {
  const auto sources_of = [&](const Tensor& t) { return s->stage_of(t).formula.sources(); };
  return std::ranges::all_of(producers_first({tensor}, sources_of), [&](const Tensor& t) {
    const Formula& formula = s->stage_of(t).formula;
    const auto varies = [](const Expr& e) { return e->has_call || uses_size(e); };
    return (formula.is<Formula::Constant>() || formula.is_per_element()) && std::ranges::none_of(t.shape(), varies) &&
           std::ranges::none_of(formula.expressions(), varies);
  });
}

bool Variation::is_free(const StageData& stage) const {
  if (stage.number < space.is_free.size()) return space.is_free[stage.number];
  // The view that `pack` adds is no stage to schedule.
  const bool is_view = stage.is_inlined() && !stage.placement_changed;
  return stage.number >= space.given->by_number.size() && !is_view && !contains(precomputed, stage.tensor());
}

const StageData* Variation::host_of(const StageData& stage) const {
  const Definition* host = stage.computed.value.stage;
  return stage.computed.value.kind == Placement::Kind::at ? &s->stages.at(host) : nullptr;
}

const StageData& Variation::root_of(const StageData& stage) const {
  const StageData* outer = &stage;
  while (outer->is_inlined() || host_of(*outer)) {
    const std::vector<const StageData*> readers =
        outer->is_inlined() ? readers_of(*outer) : std::vector{host_of(*outer)};
    if (readers.empty()) break;
    outer = readers.back();
  }
  return *outer;
}

std::vector<const StageData*> Variation::readers_of(const StageData& stage) const {
  std::vector<const StageData*> readers = s->in_order();
  std::erase_if(readers, [&](const StageData* reader) {
    return std::ranges::count(reader->formula.sources(), stage.definition, &Tensor::shared) == 0;
  });
  return readers;
}

std::vector<Tensor> Variation::stored_sources(const StageData& stage) const {
  const auto is_inlined = [&](const Tensor& t) { return s->stage_of(t).is_inlined(); };
  std::vector<Tensor> sources = producers_first(stage.formula.sources(), [&](const Tensor& t) {
    return is_inlined(t) ? s->stage_of(t).formula.sources() : std::vector<Tensor>();
  });
  std::erase_if(sources, is_inlined);
  return sources;
}

int64_t Variation::estimate(const Expr& extent) const {
  constexpr int64_t unknown_extent = 64;
  return substitute(extent, space.sizes).as_int().value_or(unknown_extent);
}

ExprMap Variation::root_extents(const StageData& stage) const {
  const auto known = effort_.stages.find(stage.number);
  ExprMap extents;
  for (size_t d = 0; d < stage.formula.axes.size(); ++d) {
    const bool has_region = known != effort_.stages.end() && d < known->second.extents.size() && host_of(stage);
    const int64_t extent = has_region ? known->second.extents[d] : estimate(stage.definition->shape[d]);
    extents[stage.formula.axes[d]] = integer(std::max<int64_t>(extent, 1));
  }
  for (const ReduceRange& range : stage.formula.ranges()) extents[range.axis] = integer(estimate(range.extent()));
  return extents;
}

std::vector<int64_t> Variation::extents_of(const StageData& stage) const {
  return estimated_loop_extents(stage, root_extents(stage));
}

std::vector<size_t> Variation::find(const Test& test) const {
  std::vector<size_t> positions;
  std::set<size_t> factored;
  for (size_t position = s->instructions.size(); position-- > space.given->instructions.size();) {
    const size_t subject = subject_of(call(position));
    if (call(position).primitive == Primitive::rfactor) factored.insert(subject);
    const bool is_own = is_free(stage(subject)) || contains(precomputed, s->by_number[subject]);
    if (is_own && !factored.contains(subject) && test(call(position))) positions.push_back(position);
  }
  return positions;
}

void Variation::edit(const std::vector<size_t>& positions, const std::function<void(Instruction&)>& change) {
  TraceData edited = *trace().shared();
  for (const size_t position : positions) change(edited.instructions[position]);
  load(edited, {});
}

void Variation::erase(const std::vector<size_t>& positions) {
  if (!positions.empty()) load(*trace().shared(), positions);
}

bool Variation::undo(std::initializer_list<Primitive> primitives) {
  const std::vector<size_t> positions = find([&](const Instruction& instruction) {
    return subject_of(instruction) == focus && std::ranges::count(primitives, instruction.primitive) > 0;
  });
  erase(positions);
  return !positions.empty();
}

void Variation::focus_in(size_t root) {
  std::vector<size_t> numbers;
  std::vector<double> weights;
  for (const StageData* member : s->in_order()) {
    if (!is_free(*member) || root_of(*member).number != root || is_constant(member->tensor())) continue;
    const auto work = effort_.stages.find(member->number);
    const double share = work == effort_.stages.end() ? 0 : work->second.operations / (effort_.operations + 1);
    numbers.push_back(member->number);
    weights.push_back(std::sqrt(share) + (member->number == root ? 0.3 : 0.05));
  }
  if (numbers.empty()) throw NoSuchMove();
  focus = numbers[std::discrete_distribution<size_t>(weights.begin(), weights.end())(random_)];
}

}  // namespace taut::detail
