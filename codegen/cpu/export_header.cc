#include "codegen/cpu/export_header.h"

#include <llvm/ADT/StringExtras.h>
#include <taut/runtime.h>

#include <algorithm>
#include <map>
#include <set>

#include "te/expr/print.h"

namespace taut::detail {
namespace {

// Letters and digits, with one underscore for each run of anything else between them. C reserves other underscores.
std::string words_of(std::string_view text) {
  std::string words;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!llvm::isAlnum(text[i])) continue;
    if (!words.empty() && !llvm::isAlnum(text[i - 1])) words += '_';
    words += text[i];
  }
  return words;
}

// Text that can neither end a line comment nor continue it on the next line.
std::string inert(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !llvm::isPrint(c) || c == '\\' || c == '?'; }, '_');
  return text;
}

// The prefix keeps them apart from keywords and macros.
std::vector<std::string> parameter_names(const std::vector<Parameter>& parameters) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  std::map<std::string, int> copies;
  for (const Parameter& parameter : parameters) {
    const std::string words = words_of(parameter.buffer->name);
    const std::string stem = (parameter.is_output ? "out_" : "in_") + (words.empty() ? "tensor" : words);
    std::string& name = names.emplace_back(stem);
    while (!taken.insert(name).second) name = fmt::format("{}_{}", stem, ++copies[stem] + 1);
  }
  return names;
}

constexpr const char* header_text = R"({mark}
#pragma once

#include <taut/call.h>

#ifdef __cplusplus
extern "C" {{
#endif

// Writes the tensors that are outputs. Each must be dense and row-major, unless this says otherwise:
{table}//
// Returns TAUT_OK, or else taut_last_error() says why not. Many threads may call it at once.
// Needs version {version} of Taut's interface, and a CPU with: {needs}
int {function}({parameters});

// The same, with {count} arguments in that order: tensors, plain numbers, and outputs that `options` allocates.
int {function}_with(const TautArgument* arguments, int64_t count, const TautCallOptions* options);

#ifdef __cplusplus
}}
#endif
)";

}  // namespace

std::string function_name(std::string_view kernel) {
  const std::string words = words_of(kernel);
  return words_of((words.empty() || llvm::isDigit(words[0]) ? "kernel " : "") + words + " run");
}

std::string c_header(const std::string& function, const std::vector<Parameter>& all,
                     const std::vector<ArrayLayout>& layouts, bool has_sizes_from_data,
                     const PortableMachine& machine) {
  std::string table;
  std::vector<std::string> parameters;
  const std::vector<std::string> names = parameter_names(all);
  for (const std::string& name : names) {
    const Parameter& parameter = all[parameters.size()];
    std::string notes = layouts[parameters.size()] == ArrayLayout::any ? ", with any strides" : "";
    if (const auto other = parameter.in_place_with) notes += ", in the memory of " + names[*other];
    table += fmt::format("//   {}: {} {}{}\n", name, parameter.buffer->type, inert(parameter.shape_text), notes);
    parameters.push_back("const DLTensor* " + name);
  }
  if (!all.empty() && all[0].device == Device::cuda) {
    table +=
        "// It runs on a CUDA GPU, which holds the tensors, and may return before the work on its stream is done.\n";
  }
  if (has_sizes_from_data) {
    table += "// Some sizes come from the data, so let the second function allocate the outputs.\n";
  }
  if (parameters.empty()) parameters = {"void"};
  std::vector<std::string_view> needs = machine.extensions;
  needs.insert(needs.begin(), machine.architecture);
  return fmt::format(header_text, fmt::arg("mark", header_mark), fmt::arg("table", table),
                     fmt::arg("version", TAUT_INTERFACE_VERSION), fmt::arg("needs", fmt::join(needs, " ")),
                     fmt::arg("count", names.size()), fmt::arg("function", function),
                     fmt::arg("parameters", fmt::join(parameters, ", ")));
}

}  // namespace taut::detail
