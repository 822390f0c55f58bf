#include "te/tensor/drafts.h"

#include <fmt/format.h>

#include <array>

#include "te/tensor/definition.h"
#include "te/tensor/operation.h"

namespace taut::detail {
namespace {

thread_local Drafts* innermost_drafts = nullptr;

bool is_default_name(const std::string& name, Location where) {
  constexpr std::array kinds{"input", "constant", "compute", "scatter", "extern"};
  return std::ranges::any_of(kinds, [&](const char* kind) { return name == default_name(kind, where); });
}

void move_checks_to(Location place, Formula& formula) {
  const auto moved = [&](const Expr& e) {
    if (e->op != Op::check) return e;
    Failure failure = e->as<Check>().failure;
    failure.where = place;
    return make({e->op, e->type, e->operands, e->payload, std::make_shared<Check>(std::move(failure))});
  };
  formula.transform(bottom_up(moved, [](const Expr& e) { return !e->has_effect; }));
}

}  // namespace

Drafts::Drafts(Location place)
    : outer_(innermost_drafts), place_(outer_ && !place.is_known() ? outer_->place_ : place) {
  innermost_drafts = this;
}

Drafts::~Drafts() {
  innermost_drafts = outer_;
  if (outer_) outer_->drafts_.merge(drafts_);
}

void Drafts::admit(Definition& definition) {
  Drafts* open = innermost_drafts;
  if (!open) return;
  open->drafts_.emplace(definition.id, Draft{&definition, is_default_name(definition.name, definition.where)});
  if (!open->place_.is_known()) return;
  definition.where = open->place_;
  move_checks_to(open->place_, definition.formula);
}

bool Drafts::contains(const Tensor& tensor) const { return drafts_.contains(tensor->id); }

bool Drafts::has_default_name(const Tensor& tensor) const { return drafts_.at(tensor->id).has_default_name; }

void Drafts::rename(const Tensor& tensor, const std::string& name) {
  Draft& draft = drafts_.at(tensor->id);
  draft.has_default_name = false;
  draft.definition->names[tensor.result()] = name;
  // A stage with several results keeps a name of its own.
  if (draft.definition->names.size() == 1) draft.definition->name = name;
}

void Drafts::set_operation(const Tensor& tensor, TypedOperation operation) {
  Definition& definition = *drafts_.at(tensor->id).definition;
  definition.operations[tensor.result()] = std::make_shared<const TypedOperation>(std::move(operation));
}

std::string default_name(std::string_view kind, Location where) {
  return where.line() == 0 ? std::string(kind) : fmt::format("{}@{}", kind, where.line());
}

}  // namespace taut::detail
