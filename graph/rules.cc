#include "graph/rules.h"

#include "graph/cut.h"
#include "graph/naming.h"
#include "te/tensor/definition.h"

namespace taut::detail {

graph::Rule rule_in_place(const pattern::Pattern& pattern,
                          const std::function<Tensor(const pattern::Match&)>& replace) {
  const auto in_its_place = [=](const pattern::Match& match) {
    const Naming naming{.results = {match.root().name()}, .names_stages = true, .place = match.root()->where};
    return define_named(naming, [&] { return std::vector{replace(match)}; })[0];
  };
  return {pattern, in_its_place};
}

bool is_made_of_constants(const Tensor& tensor) { return needs_of({tensor}).placeholders.empty(); }

}  // namespace taut::detail
