#include "onnx/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

namespace taut {

using namespace detail;

namespace {

// The number of the node that gives each name. An input or an initializer comes from outside.
using Producers = std::unordered_map<std::string, size_t>;
constexpr size_t from_outside = -1;

Producers producers_in(const OnnxModel& model) {
  Producers producers;
  const auto define = [&](const std::string& name, size_t producer) {
    if (name.empty() || producers.emplace(name, producer).second) return;
    refuse_model(model.path, {fmt::format("\"{}\" is defined twice", name)});
  };
  for (const OnnxDeclaration& input : model.inputs) define(input.name, from_outside);
  // An initializer may share its name with an input, whose default it then is.
  for (const auto& [name, values] : model.initializers) producers.emplace(name, from_outside);
  for (size_t n = 0; n < model.nodes.size(); ++n) {
    for (const std::string& name : model.nodes[n].outputs) define(name, n);
  }
  producers.erase("");  // The empty name stands for an input or an output that is left out.
  for (const OnnxDeclaration& output : model.outputs) {
    if (producers.contains(output.name)) continue;
    refuse_model(model.path, {fmt::format("nothing defines the output \"{}\"", output.name)});
  }
  return producers;
}

// Each node that still waits does so for another, so going back from any of them leads round a cycle.
[[noreturn]] void refuse_cycle(const OnnxModel& model, const Producers& producers, const std::vector<int>& awaited) {
  size_t n = std::ranges::find_if(awaited, std::identity()) - awaited.begin();
  const auto is_awaited = [&](const std::string& name) {
    return !name.empty() && producers.at(name) != from_outside && awaited[producers.at(name)] > 0;
  };
  for (std::unordered_set<size_t> seen; seen.insert(n).second;) {
    n = producers.at(*std::ranges::find_if(model.nodes[n].inputs, is_awaited));
  }
  refuse_model(model.path, {fmt::format("the graph has a cycle: the {} needs its own result", model.nodes[n].label)});
}

}  // namespace

// A topological sort. Of the nodes that are ready the first in the file goes next, so a sorted model keeps its order.
void detail::sort_nodes(OnnxModel& model) {
  const Producers producers = producers_in(model);
  std::vector<int> awaited(model.nodes.size());  // For each node, how many of its inputs are yet to be made.
  std::vector<std::vector<size_t>> readers(model.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t n = 0; n < model.nodes.size(); ++n) {
    for (const std::string& name : model.nodes[n].inputs) {
      if (name.empty()) continue;
      if (!producers.contains(name)) {
        refuse_model(model.path,
                     {fmt::format("the {} reads \"{}\", which nothing defines", model.nodes[n].label, name)});
      }
      if (producers.at(name) == from_outside) continue;
      readers[producers.at(name)].push_back(n);
      ++awaited[n];
    }
    if (awaited[n] == 0) ready.push(n);
  }
  std::vector<OnnxNode> sorted;
  while (!ready.empty()) {
    const size_t n = ready.top();
    ready.pop();
    sorted.push_back(std::move(model.nodes[n]));
    for (const size_t reader : readers[n]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() < model.nodes.size()) refuse_cycle(model, producers, awaited);
  model.nodes = std::move(sorted);
}

std::vector<importer::Input> importer::Model::inputs() const {
  std::vector<Input> all;
  for (const OnnxDeclaration& input : (*this)->inputs) {
    all.push_back({input.name, *input.type, (*this)->initializers.contains(input.name), input.shape});
  }
  return all;
}

std::vector<importer::Output> importer::Model::outputs() const {
  std::vector<Output> all;
  for (const OnnxDeclaration& output : (*this)->outputs) all.push_back({output.name, output.type, output.shape});
  return all;
}

}  // namespace taut
