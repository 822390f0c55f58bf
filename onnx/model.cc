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

Producers producers_in(const OnnxGraph& graph) {
  Producers producers;
  const auto define = [&](const std::string& name, size_t producer) {
    if (name.empty() || producers.emplace(name, producer).second) return;
    throw Error(fmt::format("\"{}\" is defined twice", name));
  };
  for (const OnnxDeclaration& input : graph.inputs) define(input.name, from_outside);
  // An initializer may share its name with an input, whose default it then is.
  for (const auto& [name, values] : graph.initializers) producers.emplace(name, from_outside);
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    for (const std::string& name : graph.nodes[n].outputs) define(name, n);
  }
  producers.erase("");  // The empty name stands for an input or an output that is left out.
  return producers;
}

void keep_what_outputs_need(OnnxGraph& graph, bool may_capture) {
  const Producers producers = producers_in(graph);
  std::unordered_set<std::string> needed;
  std::vector<bool> is_live(graph.nodes.size());
  std::vector<size_t> unvisited;
  const auto need = [&](const std::string& name) {
    const auto found = producers.find(name);
    if (needed.insert(name).second && found == producers.end()) graph.captured.push_back(name);
    if (found == producers.end()) return may_capture && !name.empty();
    if (found->second == from_outside || is_live[found->second]) return true;
    is_live[unvisited.emplace_back(found->second)] = true;
    return true;
  };
  for (const OnnxDeclaration& output : graph.outputs) {
    if (!need(output.name)) throw Error(fmt::format("nothing defines the output \"{}\"", output.name));
  }
  while (!unvisited.empty()) {
    const OnnxNode& node = graph.nodes[unvisited.back()];
    unvisited.pop_back();
    for (const std::string& name : node.reads()) {
      if (!need(name)) throw Error(fmt::format("the {} reads \"{}\", which nothing defines", node.label, name));
    }
  }
  std::vector<OnnxNode> live;
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    if (!is_live[n]) continue;
    for (std::string& name : live.emplace_back(std::move(graph.nodes[n])).outputs) {
      if (!needed.contains(name)) name.clear();
    }
  }
  graph.nodes = std::move(live);
}

// Each node that still waits does so for another, so going back from any of them leads round a cycle.
[[noreturn]] void refuse_cycle(const OnnxGraph& graph, const std::vector<std::vector<size_t>>& sources,
                               const std::vector<size_t>& awaited) {
  size_t n = std::ranges::find_if(awaited, std::identity()) - awaited.begin();
  for (std::unordered_set<size_t> seen; seen.insert(n).second;) {
    n = *std::ranges::find_if(sources[n], [&](size_t source) { return awaited[source] > 0; });
  }
  throw Error(fmt::format("the graph has a cycle: the {} needs its own result", graph.nodes[n].label));
}

// Gives a node the attribute that another has under another name. Says whether that one has it.
bool copy_attribute(const OnnxNode& from, const std::string& its_name, OnnxNode& to, const std::string& name) {
  if (const auto graph = from.graphs.find(its_name); graph != from.graphs.end()) {
    to.graphs[name] = graph->second;
    return true;
  }
  const auto value = from.attributes.find(its_name);
  if (value == from.attributes.end()) return false;
  to.attributes[name] = value->second;
  if (std::holds_alternative<Array>(value->second)) to.narrow = from.narrow;
  return true;
}

OnnxGraph with_references_bound(OnnxGraph graph, const OnnxNode& call, const OnnxNode& defaults) {
  for (OnnxNode& node : graph.nodes) {
    for (auto& [name, inner] : node.graphs) {
      inner = std::make_shared<OnnxGraph>(with_references_bound(*inner, call, defaults));
    }
    for (const auto& [name, referred] : std::exchange(node.references, {})) {
      if (!copy_attribute(call, referred, node, name)) copy_attribute(defaults, referred, node, name);
    }
  }
  return graph;
}

}  // namespace

std::vector<std::string> OnnxNode::reads() const {
  std::vector<std::string> names = inputs;
  std::erase(names, "");
  for (const auto& [name, graph] : graphs) names.insert(names.end(), graph->captured.begin(), graph->captured.end());
  return names;
}

OnnxGraph OnnxFunction::called_by(const OnnxNode& call) const { return with_references_bound(body, call, defaults); }

// A topological sort. Of the nodes that are ready the first in the file goes next, so a sorted model keeps its order.
void detail::sort_nodes(OnnxGraph& graph, bool may_capture) {
  keep_what_outputs_need(graph, may_capture);
  const Producers producers = producers_in(graph);
  std::vector<std::vector<size_t>> sources(graph.nodes.size());
  std::vector<std::vector<size_t>> readers(graph.nodes.size());
  std::vector<size_t> awaited;  // For each node, how many of its inputs are yet to be made.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    for (const std::string& name : graph.nodes[n].reads()) {
      const auto found = producers.find(name);
      if (found == producers.end() || found->second == from_outside) continue;
      readers[sources[n].emplace_back(found->second)].push_back(n);
    }
    if (awaited.emplace_back(sources[n].size()) == 0) ready.push(n);
  }
  std::vector<OnnxNode> sorted;
  while (!ready.empty()) {
    const size_t n = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[n]));
    for (const size_t reader : readers[n]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() < graph.nodes.size()) refuse_cycle(graph, sources, awaited);
  graph.nodes = std::move(sorted);
}

std::vector<importer::Input> importer::Model::inputs() const {
  std::vector<Input> all;
  for (const OnnxDeclaration& input : (*this)->inputs) {
    all.push_back({input.name, *input.type, (*this)->initializers.contains(input.name), input.shape, input.type_text});
  }
  return all;
}

std::vector<importer::Output> importer::Model::outputs() const {
  std::vector<Output> all;
  for (const OnnxDeclaration& output : (*this)->outputs) {
    all.push_back({output.name, output.type, output.shape, output.type_text});
  }
  return all;
}

}  // namespace taut
