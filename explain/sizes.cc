#include "explain/sizes.h"

#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut::detail {

Sizes::Sizes(const std::vector<std::pair<Expr, int64_t>>& values, Location where) : where_(where) {
  for (const auto& [size, value] : values) {
    if (!is_size(size)) {
      refuse(where, {fmt::format("explain: {} is given a value, but is no size_var", size)});
    }
    if (value < 0) refuse(where, {fmt::format("explain: the size {} cannot be {}", size, value)});
    values_.insert_or_assign(size, integer(value));
  }
}

Expr Sizes::fill_in(const Expr& e) const {
  const Expr filled = substitute(e, values_);
  for (const Node* variable : filled->variables) {
    if (!is_size(variable)) continue;
    const std::string& name = variable->symbol->name;
    refuse(where_, {.cause = fmt::format("explain: the size {} has no value", name),
                    .hint = fmt::format("give it one, as in {{.sizes = {{{{{}, 1000}}}}}}", name)});
  }
  return filled;
}

int64_t Sizes::value_of(const Expr& e) const {
  const std::optional<int64_t> value = fill_in(e).as_int();
  if (!value || *value < 0) refuse(where_, {fmt::format("explain: the extent {} comes to {}", e, fill_in(e))});
  return *value;
}

std::vector<int64_t> Sizes::values_of(const std::vector<Expr>& exprs) const {
  std::vector<int64_t> values;
  for (const Expr& e : exprs) values.push_back(value_of(e));
  return values;
}

double rounds_of(const StageData& stage, const ScheduleData& schedule, const Sizes& sizes) {
  if (!stage.recurrence) return 1;
  const StageData& recurrence = schedule.stages.at(stage.recurrence);
  return static_cast<double>(sizes.value_of(recurrence.formula.ranges()[0].end)) *
         rounds_of(recurrence, schedule, sizes);
}

}  // namespace taut::detail
