#include "onnx/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>
#include <unordered_set>

namespace taut::detail {
namespace {

constexpr int64_t newest_opset = 29;

Notice once_for_each_text(std::string path, Notice notice) {
  struct Told {
    std::mutex mutex;
    std::set<std::string> texts;
  };
  return [=, told = std::make_shared<Told>()](const std::string& text) {
    if (const std::scoped_lock lock(told->mutex); !told->texts.insert(text).second) return;
    notice ? notice(path + ": " + text) : fmt::print(stderr, "taut: {}: {}\n", path, text);
  };
}

}  // namespace

Catalog::Catalog(std::shared_ptr<const OnnxModel> model, const std::map<std::string, importer::Converter>& own,
                 Notice notice)
    : model_(std::move(model)), notice_(once_for_each_text(model_->path, std::move(notice))) {
  for (const auto& [name, converter] : own) {
    own_[name] = {nullptr, converter.attributes, converter.shape_inputs};
    if (converter.convert) own_[name].convert = converter.convert;
  }
  objections_ = find_objections();
  if (model_->opset > newest_opset && objections_.empty()) {
    notice_(fmt::format("its opset {} is newer than Taut knows, so its operators are taken as they are in {}",
                        model_->opset, newest_opset));
  }
}

const importer::Operator* Catalog::operator_for(const OnnxNode& node) const {
  const importer::Operators& built_in = importer::standard_operators();
  if (const auto own = own_.find(node.op); own != own_.end()) return &own->second;
  const auto found = built_in.find(node.op);
  return found == built_in.end() || function_for(node) ? nullptr : &found->second;
}

const OnnxFunction* Catalog::function_for(const OnnxNode& node) const {
  const auto found = model_->functions.find(node.function);
  return found == model_->functions.end() || own_.contains(node.op) ? nullptr : &found->second;
}

std::vector<OnnxFault> Catalog::objections_to(const OnnxNode& node) const {
  std::vector<OnnxFault> objections = node.unreadable_attributes;
  if (function_for(node)) return objections;
  const importer::Operator* known = operator_for(node);
  if (!known || !known->convert) return {{"the operator is not supported", true}};
  if (node.is_standard && node.opset < 1) return {{"there is no such opset"}};
  const auto check_attribute = [&](const std::string& name) {
    if (std::ranges::count(known->attributes, name) > 0) return;
    objections.push_back({label_of("attribute", name) + " is not supported", true});
  };
  std::ranges::for_each(std::views::keys(node.attributes), check_attribute);
  std::ranges::for_each(std::views::keys(node.graphs), check_attribute);
  std::ranges::for_each(std::views::keys(node.references), check_attribute);
  return objections;
}

bool Catalog::is_usable(const OnnxNode& node) const {
  return objections_.empty() || (objections_to(node).empty() && node.graphs.empty() && !function_for(node));
}

std::vector<OnnxFault> Catalog::find_objections() const {
  std::vector<OnnxFault> lines;
  std::vector<int64_t> counts;
  std::map<std::pair<std::string, std::string>, size_t> line_of;  // By operator and fault.
  std::vector<const OnnxGraph*> graphs{model_.get()};
  std::unordered_set<const OnnxFunction*> called;
  for (size_t g = 0; g < graphs.size(); ++g) {
    for (const OnnxNode& node : graphs[g]->nodes) {
      for (const auto& [name, graph] : node.graphs) graphs.push_back(graph.get());
      if (const OnnxFunction* function = function_for(node); function && called.insert(function).second) {
        graphs.push_back(&function->body);
      }
      for (const OnnxFault& fault : objections_to(node)) {
        const size_t line = line_of.emplace(std::pair(node.op, fault.text), lines.size()).first->second;
        if (line == lines.size()) lines.push_back({node.label + ": " + fault.text, fault.is_unsupported});
        counts.resize(lines.size());
        ++counts[line];
      }
    }
  }
  for (size_t k = 0; k < lines.size(); ++k) {
    if (counts[k] > 1) lines[k].text += fmt::format(" ({} nodes)", counts[k]);
  }
  return lines;
}

}  // namespace taut::detail
