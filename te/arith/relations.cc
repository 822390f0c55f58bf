#include "te/arith/relations.h"

namespace taut::detail {
namespace {

// A long chain of selects says much about one atom. The oldest relations come from the loops and the newest from the
// branch at hand, so those in the middle are forgotten.
constexpr size_t most_relations_per_atom = 64;

bool has_same_terms(const Sum& a, const Sum& b) {
  return std::ranges::equal(a.terms, b.terms, [](const Term& x, const Term& y) {
    return x.atom.same_as(y.atom) && x.coefficient == y.coefficient;
  });
}

}  // namespace

void Relations::add(const Sum& relation) {
  const auto added = std::make_shared<const Relation>(Relation{relation, added_++});
  for (const Term& term : relation.terms) {
    const auto* filed = by_atom_.find(term.atom);
    List list = filed ? **filed : List();
    // Of i - n + 1 <= 0 and i - n + 4 <= 0, the second says all.
    const auto alike = std::ranges::find_if(list, [&](const auto& old) { return has_same_terms(old->sum, relation); });
    if (alike != list.end()) {
      if ((*alike)->sum.constant >= relation.constant) continue;
      list.erase(alike);
    }
    if (list.size() == most_relations_per_atom) list.erase(list.begin() + (most_relations_per_atom / 2));
    list.push_back(added);
    by_atom_.set(term.atom, std::make_shared<const List>(std::move(list)));
  }
}

std::vector<const Sum*> Relations::about(const Sum& sum) const {
  std::vector<const Relation*> found;
  for (const Term& term : sum.terms) {
    if (const auto* filed = by_atom_.find(term.atom)) {
      for (const auto& relation : **filed) found.push_back(relation.get());
    }
  }
  std::ranges::sort(found, {}, &Relation::serial);
  std::vector<const Sum*> sums;
  for (const Relation* relation : found) {
    if (sums.empty() || sums.back() != &relation->sum) sums.push_back(&relation->sum);
  }
  return sums;
}

}  // namespace taut::detail
