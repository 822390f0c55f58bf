// An output in place shares one Buffer with its input, and computes only what is not there yet:
//
//   y = scatter(x, ...)       for i: y[i] = x[i];  y[t] = v               becomes      y[t] = v
//   y = concat({x, z})        for i in 0..n + 1: y[i] = i < n ? x[i] : z[i - n]        y[n] = z[0]
//   y = x + 1                 for i: y[i] = x[i] + 1                                   for i: y[i] = y[i] + 1
//
// An append overwrites nothing. Otherwise a read of x must come before the write to its element: it is in a stage at
// root that ends before y starts, or the iteration of y's loops that it is in is the one that writes the element.
#include "lower/in_place.h"

#include <fmt/ranges.h>

#include "schedule/loops.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

std::string cannot_update(const InPlace& update) {
  return fmt::format("{} cannot update {} in place", update.output.name(), update.input.name());
}

// Whether the output is defined to equal the input wherever that has elements.
bool starts_with_input(const StageData& stage, const Tensor& input) {
  if (!stage.formula.is<Formula::Map>() || stage.formula.values().size() != 1) return false;
  const std::vector<Expr> axes = as_exprs(stage.formula.axes);
  Facts in_input;
  for (size_t d = 0; d < axes.size(); ++d) in_input.bind(axes[d], integer(0), input.shape()[d]);
  return in_input.simplify_value(stage.formula.values()[0]).same_as(in_input.simplify_value(read(input, axes)));
}

// The first indices to compute, if the output appends along one axis. Empty if it has the shape of the input.
std::vector<Expr> starts_of_append(const StageData& stage, const InPlace& update, Location where) {
  const auto& [input, output] = update;
  std::vector<Expr> starts(input.rank(), integer(0));
  int other_extents = 0;
  for (int d = 0; d < std::min(input.rank(), output.rank()); ++d) {
    if (Facts().simplify_value(output.shape()[d] - input.shape()[d]).as_int() == 0) continue;
    starts[d] = input.shape()[d];
    ++other_extents;
  }
  if (input.dtype() == output.dtype() && input.rank() == output.rank()) {
    if (other_extents == 0) return {};
    if (other_extents == 1 && starts_with_input(stage, input)) return starts;
  }
  refuse(where,
         {.cause = fmt::format("{}: it is {} {}, and {} is {} {}", cannot_update(update), output.dtype(),
                               shape_text(output.shape()), input.name(), input.dtype(), shape_text(input.shape())),
          .hint = "give both one type and shape, or let the output be a concat that starts with the input and "
                  "reads it through no cache"});
}

size_t free_position(const Arguments& arguments, const Tensor& tensor, bool is_output, Location where) {
  const auto found = std::ranges::find_if(arguments.tensors, [&](const Tensor& t) { return t.same_as(tensor); });
  const size_t position = found - arguments.tensors.begin();
  const char* role = is_output ? "output" : "input";
  if (found == arguments.tensors.end() || arguments.parameters[position].is_output != is_output ||
      tensor->formula.is_input() == is_output) {
    refuse(where, {.cause = fmt::format("in_place names {} as an {}, but the kernel has no such {}",
                                        tensor.defined() ? tensor.name() : "a null tensor", role, role),
                   .hint = "give a placeholder and a computed output, both from among the arguments"});
  }
  if (arguments.parameters[position].in_place_with) {
    refuse(where, {.cause = fmt::format("in_place names {} twice", tensor.name()), .hint = "name it once"});
  }
  return position;
}

// One iteration of the outer loops of the output's nest, and the elements that it writes.
class OuterIteration {
 public:
  explicit OuterIteration(const LoopLevel& level) : nest_(*level.nest), depth_(level.depth) {
    for (size_t k = 0; k < depth_; ++k) outer_.push_back(nest_.loops[k].variable);
  }

  // Whether the element that an access inside it reads is one of those.
  bool writes_element_of(const Access& access) const {
    const std::vector<Expr> indices = indices_of(access.read);
    const Facts facts = access.context.facts();
    for (size_t d = 0; d < indices.size(); ++d) {
      const Expr& written = nest_.indices[d];
      if (!uses_any(written, outer_)) continue;  // Each iteration has all of this axis.
      const std::optional<Interval> own = interval_of(written);
      if (!own || !facts.proves(own->min <= indices[d] && indices[d] <= own->max)) return false;
    }
    return true;
  }

 private:
  // The values that the inner loops give an index, if those have no gaps: 8 * o to 8 * o + 7 for 8 * o + k.
  std::optional<Interval> interval_of(const Expr& index) const {
    const Sum sum = Sum::of(index);
    ExprMap first, last;
    Expr count = integer(1);
    for (const Loop& loop : std::span(nest_.loops).subspan(depth_)) {
      if (!uses(index, loop.variable)) continue;
      if (sum.coefficient_of(loop.variable) <= 0 || cuts_short(loop)) return std::nullopt;
      first[loop.variable] = integer(0);
      last[loop.variable] = loop.extent - 1;
      count = count * loop.extent;
    }
    const Interval interval{substitute(index, first), substitute(index, last)};
    return Facts().proves(interval.max - interval.min + 1 == count) ? std::optional(interval) : std::nullopt;
  }

  // Whether a guard, as that of a second split, may leave elements of the tensor to another iteration.
  bool cuts_short(const Loop& loop) const {
    const Facts in_tensor = Facts().assuming(lies_within(nest_.indices, nest_.realization->stage->definition->shape));
    return std::ranges::any_of(nest_.guards, [&](const Guard& guard) {
      return uses(guard.condition, loop.variable) && !in_tensor.proves(guard.condition);
    });
  }

  const Nest& nest_;
  size_t depth_;
  std::vector<Expr> outer_;
};

LoopLevel in_stage_at_root(LoopLevel level) {
  while (level.nest->realization->computed.nest) level = level.nest->realization->computed;
  return level;
}

class ReadChecker {
 public:
  ReadChecker(const Plan& plan, const InPlace& update, Location where)
      : plan_(plan), update_(update), output_(plan.schedule.stage_of(update.output)), where_(where) {}

  void check(const Access& access) const {
    const StageData& reader = *access.level.nest->realization->stage;
    const LoopLevel level = in_stage_at_root(access.level);
    const StageData& at_root = *level.nest->realization->stage;
    const std::string read = fmt::format("{}({})", update_.input.name(), fmt::join(indices_of(access.read), ", "));
    if (&at_root != &output_) return check_comes_first(at_root, reader, read);

    const std::string hint = &reader == &output_ ? first_copy_hint() : "compute " + reader.name() + " at root";
    const bool writes_once = output_.formula.is<Formula::Map>() || output_.formula.is<Formula::Scatter>();
    if (!writes_once || level.nest->kind != Nest::Kind::map) {
      refuse_read(reader, read, "while " + output_.name() + " is being updated", hint);
    }
    if (!OuterIteration(level).writes_element_of(access)) {
      refuse_read(reader, read,
                  fmt::format("which may be overwritten by another iteration than the one for {}({})", output_.name(),
                              fmt::join(level.nest->indices, ", ")),
                  hint);
    }
    if (shifts_tails(output_)) {
      refuse_read(reader, read, "and a shifted tail would read some elements again after they are written",
                  "split " + output_.name() + " with Tail::guard");
    }
  }

  // Of a stage that takes the input whole, and not through reads.
  void check(const Realization& realization) const {
    const StageData& reader = *realization.stage;
    const StageData& at_root =
        realization.computed.nest ? *in_stage_at_root(realization.computed).nest->realization->stage : reader;
    const std::string read = "all of " + update_.input.name();
    if (&at_root != &output_) return check_comes_first(at_root, reader, read);
    refuse_read(reader, read, "while " + output_.name() + " is being updated", first_copy_hint());
  }

 private:
  void check_comes_first(const StageData& at_root, const StageData& reader, const std::string& read) const {
    if (std::ranges::find(plan_.order, &at_root) < std::ranges::find(plan_.order, &output_)) return;
    refuse_read(
        reader, read, "after " + output_.name() + " is written",
        fmt::format("read {} instead; or, if {} does not need {}, list what it leads to first among the outputs",
                    output_.name(), at_root.name(), output_.name()));
  }

  std::string first_copy_hint() const {
    return fmt::format("read {} in a stage of its own at root, such as one from cache_read", update_.input.name());
  }

  [[noreturn]] void refuse_read(const StageData& reader, const std::string& read, const std::string& when,
                                const std::string& hint) const {
    refuse(where_, {.cause = fmt::format("{}: {} reads {}, {}", cannot_update(update_), reader.name(), read, when),
                    .state = fmt::format("{}: defines {}", reader.definition->where.text(), reader.name()),
                    .hint = hint});
  }

  const Plan& plan_;
  const InPlace& update_;
  const StageData& output_;
  Location where_;
};

}  // namespace

void share_buffers(const ScheduleData& schedule, const std::vector<InPlace>& updates, Arguments& arguments,
                   Location where) {
  for (const InPlace& update : updates) {
    const auto& [input, output] = update;
    const size_t from = free_position(arguments, input, false, where),
                 to = free_position(arguments, output, true, where);
    arguments.parameters[from].in_place_with = to;
    arguments.parameters[to].in_place_with = from;

    const StageData& stage = schedule.stage_of(output);
    const std::vector<Expr> starts = starts_of_append(stage, update, where);
    const BufferRef buffer = arguments.buffers[input] = arguments.buffers.at(output);
    const ArgumentView shared{buffer->origin, strides_in(*buffer, output.shape())};
    arguments.views[input.shared().get()] = shared;

    const auto* scatter = stage.formula.as<Formula::Scatter>();
    const bool holds_base = scatter && scatter->base.same_as(input);
    if (!holds_base && starts.empty()) continue;
    arguments.views[output.shared().get()] = {shared.origin, shared.strides, holds_base, starts};
  }
}

void check_in_place(const Plan& plan, const InPlace& update, Location where) {
  const auto view = plan.views.find(update.output.shared().get());
  if (view != plan.views.end() && !view->second.starts.empty()) return;
  const ReadChecker checker(plan, update, where);
  for (const Realization& realization : plan.realizations) {
    const Formula& formula = realization.stage->formula;
    if (!formula.is<Formula::Scatter>() && contains(formula.whole_inputs(), update.input)) checker.check(realization);
    for (const Nest& nest : realization.nests) {
      for (const Access& access : nest.accesses) {
        if (tensor_of(access.read).same_as(update.input)) checker.check(access);
      }
    }
  }
}

}  // namespace taut::detail
