// Helpers for code that must name every case, so that a new case does not compile until it is handled.
#pragma once

#include <cstdlib>
#include <utility>
#include <variant>
#include <vector>

namespace taut::detail {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// Calls the one of `cases` that takes the variant's present alternative. Each should name its type, and not be `auto`.
template <class Variant, class... Cases>
decltype(auto) match(Variant&& variant, Cases... cases) {
  return std::visit(Overloaded{std::move(cases)...}, std::forward<Variant>(variant));
}

// Ends a function whose switch returns for every enumerator.
[[noreturn]] inline void unreachable() { std::abort(); }

// All the values of an enum whose `traits_of` gives no name for a number past the last.
template <class Enum, class TraitsOf>
std::vector<Enum> enumerators(TraitsOf traits_of) {
  std::vector<Enum> all;
  while (!traits_of(static_cast<Enum>(all.size())).name.empty()) all.push_back(static_cast<Enum>(all.size()));
  return all;
}

}  // namespace taut::detail
