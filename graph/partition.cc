// Makes each match of a pattern one operator, so that it can be scheduled as a whole or handed to other code:
//
//   relu(multiply(x, y))    becomes    fused(x, y)
//
// The stages stay as they are. Only the last is copied, to name the new operator and the match's inputs.
#include <ranges>

#include "graph/pattern.h"
#include "graph/rebuild.h"
#include "runtime/refuse.h"

namespace taut::graph {

using namespace detail;
using pattern::Match;

namespace {

using UseCounts = std::unordered_map<Tensor, int64_t>;

template <class Tensors>
UseCounts uses_by(const Tensors& readers) {
  UseCounts uses;
  for (const Tensor& reader : readers) {
    for (const Tensor& input : typed_operation(reader).inputs) ++uses[input];
  }
  return uses;
}

// Whether the rest of the graph uses nothing of the match but its root.
bool is_closed(const Match& found, const UseCounts& uses) {
  UseCounts own = uses_by(found->inside);
  return std::ranges::all_of(found->inside, [&](const Tensor& tensor) {
    return tensor.same_as(found.root()) || own[tensor] == uses.at(tensor);
  });
}

// The matches to group, by their roots. Consumers go first, so a long match takes the short ones that lie inside it.
std::unordered_map<Tensor, Match> choose_groups(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                                                const PartitionOptions& options, Location where) {
  const std::vector<Tensor> all = tensors(outputs);
  UseCounts uses = uses_by(all);
  for (const Tensor& output : outputs) ++uses[output];

  std::unordered_map<Tensor, Match> groups;
  std::unordered_set<Tensor> grouped;
  for (const Tensor& tensor : std::views::reverse(all)) {
    if (grouped.contains(tensor)) continue;
    const std::optional<Match> found = pattern::match(pattern, tensor, where);
    if (!found || tensor->formula.is_input() || !is_closed(*found, uses)) continue;
    if (options.check && !options.check(*found)) continue;
    grouped.insert((*found)->inside.begin(), (*found)->inside.end());
    groups.emplace(tensor, *found);
  }
  return groups;
}

}  // namespace

std::vector<Tensor> partition(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                              std::string_view name, const PartitionOptions& options, Location where) {
  if (name.empty()) refuse(where, {.cause = "partition: the name is empty", .hint = "name the new operator"});
  const std::unordered_map<Tensor, Match> groups = choose_groups(outputs, pattern, options, where);
  Rebuilder rebuilder;
  TensorMap replacements;
  return map_graph(outputs, [&](const Tensor& original, const std::vector<Tensor>& inputs) {
    Tensor result = rebuilder.with_inputs(original, inputs);
    if (const auto group = groups.find(original); group != groups.end()) {
      const Match& found = group->second;
      const auto operation = std::make_shared<const TypedOperation>(
          TypedOperation{std::string(name), mapped(found.inputs(), replacements)});
      if (options.offload) {
        result =
            extern_stage(result.shape(), {result.dtype()}, operation->inputs, options.offload(found), name, where)[0];
      }
      result = redefined(result, operation->name, result->formula, {{result.result(), operation}});
    }
    return replacements[original] = result;
  });
}

}  // namespace taut::graph
