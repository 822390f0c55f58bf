#include "tests/support/dependencies.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

namespace taut::test {
namespace {

std::vector<Expr> all_roots_of(const detail::Definition& definition) {
  const detail::Formula& formula = definition.formula;
  const detail::Combiner& combiner = formula.combiner();
  std::vector<Expr> roots{formula.where()};
  for (const auto* part : {&definition.shape, &formula.values(), &formula.targets(), &formula.initial(),
                           &combiner.identity, &combiner.combine, &combiner.finish}) {
    roots.insert(roots.end(), part->begin(), part->end());
  }
  for (const detail::ReduceRange& range : formula.ranges()) roots.insert(roots.end(), {range.begin, range.end});
  return roots;
}

std::vector<const detail::Definition*> rounds_of(const detail::Definition& definition, const Dependencies& earlier) {
  std::map<int64_t, const detail::Definition*> by_age;
  if (definition.formula.is<detail::Formula::Round>()) by_age[definition.id] = &definition;
  for (const Tensor& source : definition.formula.sources()) {
    for (const detail::Definition* round : earlier.rounds.at(source.shared().get())) by_age[round->id] = round;
  }
  if (const auto* recurrence = definition.formula.as<detail::Formula::Recurrence>()) {
    by_age.erase(recurrence->round()->id);
  }
  const auto rounds = std::views::values(by_age);
  return {rounds.begin(), rounds.end()};
}

}  // namespace

Dependencies dependencies_of(const std::vector<Tensor>& tensors) {
  Dependencies found;
  std::unordered_set<const void*> seen;
  const auto add = [&](const std::shared_ptr<const detail::Definition>& definition) {
    if (seen.insert(definition.get()).second) found.definitions.push_back(definition);
  };

  for (const Tensor& tensor : tensors) add(tensor.shared());
  size_t next = 0;
  while (next < found.definitions.size()) {  // The list grows on the way.
    const detail::Definition& definition = *found.definitions[next++];
    for (const Tensor& input : definition.formula.whole_inputs()) add(input.shared());
    for (std::vector<Expr> pending = all_roots_of(definition); !pending.empty();) {
      const Expr e = pending.back();
      pending.pop_back();
      if (!seen.insert(e.shared().get()).second) continue;
      found.nodes.push_back(e);
      if (e->op == detail::Op::read) add(std::static_pointer_cast<const detail::Definition>(e->symbol));
      if (detail::is_size(e)) found.sizes.push_back(e);
      pending.insert(pending.end(), e->operands.begin(), e->operands.end());
    }
  }

  // A definition can only read what was defined before it.
  std::ranges::sort(found.definitions, {}, [](const auto& definition) { return definition->id; });
  std::ranges::sort(found.sizes, {}, [](const Expr& size) { return size->symbol->id; });
  for (const auto& definition : found.definitions) found.rounds[definition.get()] = rounds_of(*definition, found);
  return found;
}

}  // namespace taut::test
