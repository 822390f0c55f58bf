#include "autoschedule/search/trace_edit.h"

#include <algorithm>
#include <numeric>

namespace taut::detail {
namespace {

// Each of these says whether all that the argument names is still there.
struct Renumbering {
  TraceEditor::Numbers stages, loops = {};

  static bool look_up(const TraceEditor::Numbers& numbers, size_t& number) {
    const std::optional<size_t> found = numbers.at(number);
    number = found.value_or(0);
    return found.has_value();
  }
  bool operator()(StageId& id) const { return look_up(stages, id.number); }
  bool operator()(TensorId& id) const { return look_up(stages, id.stage); }
  bool operator()(LoopId& id) const {
    return id.kind == LoopId::Kind::made ? look_up(loops, id.number) : look_up(stages, id.stage);
  }
  template <class Id>
  bool operator()(std::vector<Id>& ids) const {
    return std::ranges::all_of(ids, std::cref(*this));
  }
  template <class Value>
  bool operator()(Value& /*names_nothing*/) const {
    return true;
  }
};

}  // namespace

size_t subject_of(const Instruction& instruction) {
  const Argument &first = instruction.arguments.front(), &last = instruction.arguments.back();
  if (const auto* stage = std::get_if<StageId>(&first)) return stage->number;
  if (const auto* list = std::get_if<std::vector<TensorId>>(&last); list && !list->empty()) return list->front().stage;
  const auto* tensor = std::get_if<TensorId>(&first);
  return tensor ? tensor->stage : 0;
}

std::vector<size_t> owners_in(const TraceData& trace) {
  std::vector<size_t> owners(trace.graph.size());
  std::iota(owners.begin(), owners.end(), 0);
  for (const Instruction& instruction : trace.instructions) {
    owners.resize(owners.size() + instruction.new_stages.size(), size_t{owners[subject_of(instruction)]});
  }
  return owners;
}

TraceEditor::TraceEditor(std::vector<TraceData::GraphStage> graph, size_t given)
    : trace_{std::move(graph), {}}, given_(given), stages_(trace_.graph.size()) {}

TraceEditor::Numbers TraceEditor::append(const TraceData& trace, const Filter& keeps, Numbers numbers) {
  while (numbers.size() < trace.graph.size()) numbers.emplace_back(numbers.size());
  Renumbering renumber{std::move(numbers)};
  for (size_t position = 0; position < trace.instructions.size(); ++position) {
    Instruction instruction = trace.instructions[position];
    const bool is_given = trace_.instructions.size() < given_;
    if (instruction.primitive == Primitive::precompute && !is_given) {
      for (TensorId id : std::get<std::vector<TensorId>>(instruction.arguments[0])) {
        if (keeps(position, id.stage) && renumber(id)) precomputed_.push_back(id);
      }
      continue;
    }
    const bool stays = (is_given || keeps(position, subject_of(instruction))) &&
                       std::ranges::all_of(instruction.arguments, [&](Argument& a) { return std::visit(renumber, a); });
    const auto number_new = [&](Numbers& list, size_t count, size_t& next) {
      for (size_t k = 0; k < count; ++k) list.push_back(stays ? std::optional(next++) : std::nullopt);
    };
    number_new(renumber.stages, instruction.new_stages.size(), stages_);
    number_new(renumber.loops, instruction.new_loops.size(), loops_);
    if (stays) trace_.instructions.push_back(std::move(instruction));
  }
  return std::move(renumber.stages);
}

Trace TraceEditor::finished() const {
  const auto trace = std::make_shared<TraceData>(trace_);
  if (!precomputed_.empty()) trace->instructions.push_back({Primitive::precompute, {precomputed_}});
  return Trace(trace);
}

}  // namespace taut::detail
