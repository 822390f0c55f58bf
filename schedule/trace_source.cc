// Prints a trace as the C++ or the Python that makes its calls.
//
//   const Tensor c_1 = s.tensor_by_number(2);                             c_1 = s.tensor_by_number(2)
//   const auto [i0_outer_2, i0_inner_3] = s[c_1].split(c_1.axis(0), 8);   i0_outer_2, i0_inner_3 = s[c_1].split(...)
//   s[c_1].reorder({i0_inner_3, i0_outer_2});                             s[c_1].reorder([i0_inner_3, i0_outer_2])
//
// Names and scopes may come from a model's file, so none of their characters is ever taken for code.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/exhaustive.h"
#include "runtime/layout.h"
#include "schedule/intrinsic.h"
#include "schedule/trace.h"

namespace taut {

using namespace detail;

namespace {

enum class Language : uint8_t { cpp, python };

// The last words of a name, in small letters and digits, ready for a number: "/layer.0/MatMul" gives
// "layer_0_matmul_". The number makes the variable unique, and keeps it from being a keyword.
std::string variable_stem(const std::string& name) {
  constexpr size_t longest = 40;
  std::string stem;
  for (const char c : name + "_") {
    if (c >= 'A' && c <= 'Z') {
      stem += static_cast<char>(c - 'A' + 'a');
    } else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      stem += c;
    } else if (!stem.empty() && stem.back() != '_') {
      stem += '_';
    }
  }
  const auto starts_with_digit = [&] { return !stem.empty() && stem[0] >= '0' && stem[0] <= '9'; };
  while (stem.size() > longest || starts_with_digit()) stem.erase(0, stem.find('_') + 1);
  return stem.empty() ? "t_" : stem;
}

// An octal escape means the same byte in both languages, and always ends after three digits.
std::string string_literal(const std::string& text, Language language) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    literal += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  literal += '"';
  if (language == Language::cpp) {
    return text.find('\0') == std::string::npos ? literal
                                                : fmt::format("std::string_view({}, {})", literal, text.size());
  }
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 128; });
  return is_ascii ? literal : fmt::format(R"(b{}.decode(errors="surrogateescape"))", literal);
}

std::string float_literal(double value, Language language) {
  if (std::isfinite(value)) {
    const std::string digits = fmt::to_string(value);
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }
  if (language == Language::python) return fmt::format(R"(float("{}"))", value);
  return fmt::format("{}std::numeric_limits<double>::{}()", std::signbit(value) ? "-" : "",
                     std::isnan(value) ? "quiet_NaN" : "infinity");
}

class SourceWriter {
 public:
  SourceWriter(const TraceData& trace, Language language) : trace_(trace), language_(language) {
    for (const TraceData::GraphStage& stage : trace.graph) stage_names_.push_back(stage.name);
  }

  // One statement to a line, for the instructions from `first` on.
  std::string write(size_t first) {
    for (size_t k = 0; k < trace_.instructions.size(); ++k) {
      const Instruction& instruction = trace_.instructions[k];
      if (k >= first) write_call(instruction);
      stage_names_.insert(stage_names_.end(), instruction.new_stages.begin(), instruction.new_stages.end());
      loops_made_ += instruction.new_loops.size();
    }
    return lines_;
  }

 private:
  bool is_cpp() const { return language_ == Language::cpp; }

  void write_call(const Instruction& instruction) {
    const auto* subject = std::get_if<StageId>(&instruction.arguments[0]);
    // Each stage's directives make a paragraph, but a run of inlined stages is one.
    const bool turns_to_new_stage = subject && !tensors_.contains({subject->number, 0});
    if (turns_to_new_stage && instruction.primitive != Primitive::compute_inline && !lines_.empty()) lines_ += "\n";

    std::vector<std::string> arguments;
    for (const Argument& argument : instruction.arguments) arguments.push_back(text_of(argument));
    std::erase(arguments, "");  // Options that have their defaults.
    const std::string object = subject ? arguments[0] : "s";
    const std::string call = fmt::format("{}.{}({})", object, primitive_traits(instruction.primitive).name,
                                         fmt::join(arguments.begin() + (subject ? 1 : 0), arguments.end(), ", "));
    if (!instruction.new_stages.empty()) return write_new_stage(instruction, call);
    if (!instruction.new_loops.empty()) return write_new_loops(instruction, call);
    write_statement(call);
  }

  void write_new_stage(const Instruction& instruction, const std::string& call) {
    const auto& source = std::get<TensorId>(instruction.arguments[0]);
    if (source.result == 0) {
      const size_t returned = stage_names_.size() + instruction.new_stages.size() - 1;
      declare("Tensor", tensors_[{returned, 0}] = new_variable_name(instruction.new_stages.back()), call);
    } else {
      write_statement(call);  // Which result it returns depends on the graph, so later lines ask by number.
    }
    // `rfactor` does not return the loop over the partial results.
    if (!instruction.new_loops.empty()) {
      write_new_loops(instruction, fmt::format("s[{}].reduce_axis(0)", tensor(source)));
    }
  }

  void write_new_loops(const Instruction& instruction, const std::string& value) {
    std::vector<std::string> variables;
    for (const std::string& name : instruction.new_loops) {
      const size_t number = loops_made_ + variables.size();
      variables.push_back(loops_[number] = new_variable_name(name));
    }
    const std::string all = fmt::to_string(fmt::join(variables, ", "));
    if (variables.size() == 1) return declare("Axis", all, value);
    declare("auto", is_cpp() ? "[" + all + "]" : all, value);
  }

  void declare(std::string_view type, const std::string& variable, const std::string& value) {
    write_statement(fmt::format("{}{} = {}", is_cpp() ? fmt::format("const {} ", type) : "", variable, value));
  }

  void write_statement(const std::string& text) { lines_ += is_cpp() ? "  " + text + ";\n" : text + "\n"; }

  std::string new_variable_name(const std::string& name) { return variable_stem(name) + fmt::to_string(++variables_); }

  // A tensor's variable is declared just before the first line that uses it.
  const std::string& tensor(const TensorId& id) {
    const auto [entry, is_new] = tensors_.try_emplace({id.stage, id.result});
    if (is_new) {
      entry->second = new_variable_name(stage_names_.at(id.stage));
      const std::string result = id.result == 0 ? "" : fmt::format(", {}", id.result);
      declare("Tensor", entry->second, fmt::format("s.tensor_by_number({}{})", id.stage, result));
    }
    return entry->second;
  }

  std::string loop(const LoopId& id) {
    switch (id.kind) {
      case LoopId::Kind::axis: return fmt::format("{}.axis({})", tensor({id.stage}), id.number);
      case LoopId::Kind::reduce_axis: return fmt::format("{}.reduce_axis({})", tensor({id.stage}), id.number);
      case LoopId::Kind::made: return loops_.at(id.number);
    }
    unreachable();
  }

  template <class Id>
  std::string list(const std::vector<Id>& ids) {
    std::vector<std::string> items;
    for (const Id& id : ids) items.push_back(text_of(id));
    const std::string all = fmt::to_string(fmt::join(items, ", "));
    return is_cpp() ? "{" + all + "}" : "[" + all + "]";
  }

  std::string number(const Number& number) const {
    return match(
        number.value,
        [&](int64_t value) { return is_cpp() && value == INT64_MIN ? "INT64_MIN" : fmt::to_string(value); },
        [&](uint64_t value) { return fmt::to_string(value) + (is_cpp() ? "U" : ""); },
        [&](double value) { return float_literal(value, language_); });
  }

  // In Python, the fields of an options struct are keyword arguments.
  std::string options(const SplitOptions& options) const {
    switch (options.tail) {
      case Tail::guard: return "";
      case Tail::shift: return is_cpp() ? "{.tail = Tail::shift}" : "tail=taut.Tail.shift";
    }
    unreachable();
  }

  std::string options(const ScopeOptions& options) const {
    std::vector<std::string> fields;
    const auto add = [&](std::string_view name, int64_t value) {
      fields.push_back(is_cpp() ? fmt::format(".{} = {}", name, value) : fmt::format("{}={}", name, value));
    };
    if (options.capacity) add("capacity", *options.capacity);
    add("alignment", options.alignment);
    const std::string all = fmt::to_string(fmt::join(fields, ", "));
    return is_cpp() ? "{" + all + "}" : all;
  }

  std::string intrinsic(const std::string& name) const {
    const std::optional<DType> factors = factors_of_tensor_core(name);
    if (!factors) return variable_stem(name) + "intrinsic";
    return (is_cpp() ? "tensor_core(DType::" : "taut.tensor_core(taut.DType.") + name_of(*factors) + ")";
  }

  std::string text_of(const Argument& argument) {
    return match(
        argument, [&](const StageId& id) { return fmt::format("s[{}]", tensor({id.number})); },
        [&](const TensorId& id) { return tensor(id); }, [&](const std::vector<TensorId>& ids) { return list(ids); },
        [&](const LoopId& id) { return loop(id); }, [&](const std::vector<LoopId>& ids) { return list(ids); },
        [&](int64_t value) { return fmt::to_string(value); },
        [&](const std::string& text) { return string_literal(text, language_); },
        [&](const Number& value) { return number(value); }, [&](const SplitOptions& given) { return options(given); },
        [&](const ScopeOptions& given) { return options(given); },
        [&](const IntrinsicName& code) { return intrinsic(code.name); },
        [](const EngineName& code) { return variable_stem(code.name) + "engine"; });
  }

  const TraceData& trace_;
  Language language_;
  std::vector<std::string> stage_names_;  // Of the stages that exist before the present instruction.
  size_t loops_made_ = 0;                 // Likewise.
  std::map<std::pair<size_t, size_t>, std::string> tensors_;  // The variables, by stage and result.
  std::map<size_t, std::string> loops_;                       // The variables of the made loops, by number.
  size_t variables_ = 0;
  std::string lines_;
};

}  // namespace

// The braces keep its variables from clashing with those around the place where it is pasted.
std::string detail::cpp_block(const TraceData& trace, size_t first) {
  const std::string lines = SourceWriter(trace, Language::cpp).write(first);
  return lines.empty() ? "" : "{\n" + lines + "}\n";
}

std::string detail::python_lines(const TraceData& trace, size_t first) {
  return SourceWriter(trace, Language::python).write(first);
}

std::string Trace::as_cpp() const { return cpp_block(*shared(), 0); }

std::string Trace::as_python() const { return python_lines(*shared(), 0); }

}  // namespace taut
