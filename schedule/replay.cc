// Taking a schedule's trace, and making its calls again on another schedule.
#include <fmt/ranges.h>
#include <taut/gpu.h>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "schedule/intrinsic.h"
#include "schedule/stage_data.h"
#include "schedule/trace.h"
#include "te/expr/print.h"

namespace taut {

using namespace detail;

namespace {

std::string_view kind_of_formula(const Formula& formula) {
  using Text = std::string_view;
  return match(
      formula.body, [](const Formula::Placeholder&) { return Text("placeholder"); },
      [](const Formula::Constant&) { return Text("constant"); }, [](const Formula::Map&) { return Text("map"); },
      [](const Formula::Reduction&) { return Text("reduction"); }, [](const Formula::Scan&) { return Text("scan"); },
      [](const Formula::Scatter&) { return Text("scatter"); }, [](const Formula::Extern&) { return Text("extern"); },
      [](const Formula::Round&) { return Text("round"); }, [](const Formula::States&) { return Text("states"); },
      [](const Formula::Recurrence&) { return Text("recurrence"); });
}

// All that a directive can depend on, such as "reduction f32(8, ?) over (64), reading 0 1, an output". It leaves out
// names, which may hold line numbers, and the arithmetic and constants, which any schedule keeps right.
// Saved traces hold this text, so a change to it needs a new version of their format.
std::string outline_of(const ScheduleData& schedule, const StageData& stage) {
  const Definition& definition = *stage.definition;
  const auto extent_text = [](const Expr& e) { return e.as_int() ? fmt::to_string(*e.as_int()) : "?"; };
  std::vector<std::string> shape, ranges;
  std::vector<size_t> sources;
  for (const Expr& extent : definition.shape) shape.push_back(extent_text(extent));
  for (const ReduceRange& range : definition.formula.ranges()) ranges.push_back(extent_text(range.extent()));
  for (const Tensor& source : definition.formula.sources()) sources.push_back(schedule.stage_of(source).number);

  std::string text = fmt::format("{} {}({})", kind_of_formula(definition.formula), fmt::join(definition.types, " "),
                                 fmt::join(shape, ", "));
  if (!ranges.empty()) text += fmt::format(" over ({})", fmt::join(ranges, ", "));
  if (!sources.empty()) text += fmt::format(", reading {}", fmt::join(sources, " "));
  return stage.is_output ? text + ", an output" : text;
}

void check_graph_is_equal(const TraceData& trace, const ScheduleData& schedule, Location where) {
  const auto fail = [&](const std::string& difference) {
    refuse(where, {.cause = "the trace is of another graph: " + difference,
                   .hint = "replay it on the graph that it came from, or paste and edit what as_cpp() gives"});
  };
  if (trace.graph.size() != schedule.graph_stages) {
    fail(fmt::format("that has {} stages, and this has {}", trace.graph.size(), schedule.graph_stages));
  }
  for (size_t k = 0; k < trace.graph.size(); ++k) {
    const StageData& stage = schedule.stage_of(schedule.by_number[k]);
    const std::string outline = outline_of(schedule, stage);
    if (outline == trace.graph[k].outline) continue;
    fail(fmt::format("its stage {} is {} ({}), and here that is {} ({})", k, trace.graph[k].name,
                     trace.graph[k].outline, stage.name(), outline));
  }
}

// Calls the public primitives, which check their arguments and record themselves as they always do.
class Replayer {
 public:
  // The schedule may have directives already. The trace's numbers for what it makes then count from those.
  Replayer(Schedule& schedule, const ReplayOptions& options, Location where)
      : s_(schedule),
        options_(options),
        where_(where),
        earlier_stages_(schedule->by_number.size() - schedule->graph_stages),
        earlier_loops_(schedule->made_loops.size()) {}

  // For a trace that starts with the directives that the schedule has.
  void count_from_the_graph() { earlier_stages_ = earlier_loops_ = 0; }

  void call(const Instruction& instruction) {
    arguments_ = &instruction.arguments;
    switch (instruction.primitive) {
      case Primitive::split: stage(0).split(loop(1), count(2), as<SplitOptions>(3), where_); break;
      case Primitive::split_parts: stage(0).split_parts(loop(1), count(2), as<SplitOptions>(3), where_); break;
      case Primitive::fuse: stage(0).fuse(loops(1), where_); break;
      case Primitive::reorder: stage(0).reorder(loops(1), where_); break;
      case Primitive::tile: stage(0).tile(loop(1), loop(2), count(3), count(4), as<SplitOptions>(5), where_); break;
      case Primitive::vectorize: stage(0).vectorize(loop(1), where_); break;
      case Primitive::unroll: stage(0).unroll(loop(1), where_); break;
      case Primitive::parallel: stage(0).parallel(loop(1), where_); break;
      case Primitive::gpu_blocks: stage(0).gpu_blocks(loop(1), where_); break;
      case Primitive::gpu_threads: stage(0).gpu_threads(loop(1), where_); break;
      case Primitive::prefetch: stage(0).prefetch(tensor(1), loop(2), count(3), where_); break;
      case Primitive::tensorize: stage(0).tensorize(loop(1), intrinsic(2), where_); break;
      case Primitive::compute_at: stage(0).compute_at(stage(1), loop(2), where_); break;
      case Primitive::compute_inline: stage(0).compute_inline(where_); break;
      case Primitive::compute_root: stage(0).compute_root(where_); break;
      case Primitive::store_at: stage(0).store_at(stage(1), loop(2), where_); break;
      case Primitive::store_root: stage(0).store_root(where_); break;
      case Primitive::storage_align: stage(0).storage_align(loop(1), count(2), count(3), where_); break;
      case Primitive::reorder_storage: stage(0).reorder_storage(loops(1), where_); break;
      case Primitive::pad_storage: stage(0).pad_storage(loop(1), count(2), number(3), where_); break;
      case Primitive::keep_box: stage(0).keep_box(where_); break;
      case Primitive::set_buffer_size: stage(0).set_buffer_size(count(1), where_); break;
      case Primitive::stream_stores: stage(0).stream_stores(where_); break;
      case Primitive::ring_buffer: stage(0).ring_buffer(count(1), where_); break;
      case Primitive::copy_with: stage(0).copy_with(engine(1), where_); break;
      case Primitive::cache_read: s_.cache_read(tensor(0), as<std::string>(1), tensors(2), where_); break;
      case Primitive::pack: s_.pack(tensor(0), loop(1), count(2), tensors(3), where_); break;
      case Primitive::clone_in: s_.clone_in(tensor(0), tensors(1), where_); break;
      case Primitive::cache_write: s_.cache_write(tensor(0), as<std::string>(1), where_); break;
      case Primitive::rfactor: s_.rfactor(tensor(0), loop(1), where_); break;
      case Primitive::precompute: s_.precompute(tensors(0), where_); break;
      case Primitive::declare_scope: s_.declare_scope(as<std::string>(0), as<ScopeOptions>(1), where_); break;
    }
  }

 private:
  // Argument k of the present instruction, as the primitive takes it.
  template <class T>
  const T& as(size_t k) const {
    return std::get<T>(arguments_->at(k));
  }
  int64_t count(size_t k) const { return as<int64_t>(k); }
  Expr number(size_t k) const {
    return std::visit([](auto value) { return Expr(value); }, as<Number>(k).value);
  }
  Stage stage(size_t k) const { return s_[find(TensorId{as<StageId>(k).number})]; }
  Tensor tensor(size_t k) const { return find(as<TensorId>(k)); }
  Axis loop(size_t k) const { return find(as<LoopId>(k)); }
  std::vector<Tensor> tensors(size_t k) const {
    std::vector<Tensor> found;
    for (const TensorId& id : as<std::vector<TensorId>>(k)) found.push_back(find(id));
    return found;
  }
  std::vector<Axis> loops(size_t k) const {
    std::vector<Axis> found;
    for (const LoopId& id : as<std::vector<LoopId>>(k)) found.push_back(find(id));
    return found;
  }
  Intrinsic intrinsic(size_t k) const {
    const std::string& name = as<IntrinsicName>(k).name;
    const std::optional<DType> factors = factors_of_tensor_core(name);
    return factors ? tensor_core(*factors) : named(options_.intrinsics, "intrinsic", name);
  }
  CopyEngine engine(size_t k) const { return named(options_.engines, "engine", as<EngineName>(k).name); }

  template <class Code>
  Code named(const std::vector<Code>& given, std::string_view kind, const std::string& name) const {
    const auto has_the_name = [&](const Code& code) { return code.defined() && code.name() == name; };
    if (const auto count = std::ranges::count_if(given, has_the_name); count != 1) {
      refuse(where_,
             {.cause = fmt::format("the trace uses the {} {}, and {} of that name are given", kind, name, count),
              .hint = fmt::format("list it once in the {}s of the ReplayOptions", kind)});
    }
    return *std::ranges::find_if(given, has_the_name);
  }

  Tensor find(const TensorId& id) const {
    const size_t stage = id.stage < s_->graph_stages ? id.stage : id.stage + earlier_stages_;
    return s_.tensor_by_number(static_cast<int64_t>(stage), static_cast<int64_t>(id.result), where_);
  }

  Axis find(const LoopId& id) const {
    const auto d = static_cast<int64_t>(id.number);
    switch (id.kind) {
      case LoopId::Kind::axis: return find(TensorId{id.stage}).axis(d, where_);
      case LoopId::Kind::reduce_axis: return find(TensorId{id.stage}).reduce_axis(d, where_);
      case LoopId::Kind::made: return s_->made_loops.at(earlier_loops_ + id.number);
    }
    unreachable();
  }

  Schedule& s_;
  const ReplayOptions& options_;
  Location where_;
  size_t earlier_stages_, earlier_loops_;
  const std::vector<Argument>* arguments_ = nullptr;
};

}  // namespace

void detail::replay_rest(Schedule& schedule, const TraceData& trace, Location where) {
  check_graph_is_equal(trace, *schedule.shared(), where);
  const ReplayOptions no_code;
  Replayer replayer(schedule, no_code, where);
  replayer.count_from_the_graph();
  for (size_t k = schedule->instructions.size(); k < trace.instructions.size(); ++k) {
    replayer.call(trace.instructions[k]);
  }
}

size_t Trace::size() const { return (*this)->instructions.size(); }

Trace Schedule::trace() const {
  const ScheduleData& schedule = *shared();
  auto trace = std::make_shared<TraceData>();
  for (size_t k = 0; k < schedule.graph_stages; ++k) {
    const StageData& stage = schedule.stage_of(schedule.by_number[k]);
    trace->graph.push_back({stage.name(), outline_of(schedule, stage)});
  }
  for (const auto& instruction : schedule.instructions) trace->instructions.push_back(*instruction);
  return Trace(std::move(trace));
}

void Schedule::replay(const Trace& trace, Location where) { replay(trace, ReplayOptions(), where); }

void Schedule::replay(const Trace& trace, const ReplayOptions& options, Location where) {
  if (!trace.defined()) refuse(where, {.cause = "the trace is null", .hint = "assign to it first"});
  check_graph_is_equal(*trace.shared(), *shared(), where);
  change_all_or_nothing(*this, [&](Schedule& draft) {
    Replayer replayer(draft, options, where);
    for (const Instruction& instruction : trace->instructions) replayer.call(instruction);
  });
}

Tensor Schedule::tensor_by_number(int64_t stage, int64_t result, Location where) const {
  const std::vector<Tensor>& stages = (*this)->by_number;
  if (stage < 0 || stage >= std::ssize(stages)) {
    refuse(where, {.cause = fmt::format("no stage has the number {}: the schedule has {}", stage, stages.size()),
                   .hint = "they are numbered from 0"});
  }
  const std::shared_ptr<const Definition>& definition = stages[stage].shared();
  if (result < 0 || result >= std::ssize(definition->types)) {
    refuse(where,
           {.cause = fmt::format("{} has no result {}: it has {}", definition->name, result, definition->types.size()),
            .hint = "they are numbered from 0"});
  }
  return {definition, static_cast<int>(result)};
}

}  // namespace taut
