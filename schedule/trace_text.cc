// Saves a trace as JSON, with a line for each stage and each instruction, and loads it again.
//
//   {"format": "taut trace", "version": 1, "checksum": "8c2f0a61d3e5b794",
//   "graph": [
//     {"name":"A","outline":"placeholder f32(64)"},
//     {"name":"B","outline":"map f32(64), reading 0, an output"}],
//   "instructions": [
//     {"call":"split","given":[1,["axis",0,1],8,"guard"],"new_loops":["i0_outer","i0_inner"],"new_stages":[]},
//     {"call":"vectorize","given":[1,["made",1]],"new_loops":[],"new_stages":[]}]}
//
// A changed digit would make another valid schedule, which only the checksum can tell. It covers the content and not
// the spacing, so an editor that changes line ends or adds a byte order mark does no harm.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "schedule/trace.h"

namespace taut {

using namespace detail;

namespace {

// Not ordered_json, which copies nested values by recursion as it parses.
using Json = nlohmann::json;

constexpr std::string_view format_name = "taut trace";
// Raise it when an older release would misread what this one writes, and go on reading the older versions.
constexpr int64_t format_version = 1;

std::string_view tail_name(Tail tail) {
  switch (tail) {
    case Tail::guard: return "guard";
    case Tail::shift: return "shift";
  }
  return {};
}

Json encode(const TensorId& id) { return Json::array({id.stage, id.result}); }

Json encode(const LoopId& id) {
  switch (id.kind) {
    case LoopId::Kind::axis: return Json::array({"axis", id.number, id.stage});
    case LoopId::Kind::reduce_axis: return Json::array({"reduce_axis", id.number, id.stage});
    case LoopId::Kind::made: return Json::array({"made", id.number});
  }
  unreachable();
}

template <class Id>
Json encode(const std::vector<Id>& ids) {
  Json list = Json::array();
  for (const Id& id : ids) list.push_back(encode(id));
  return list;
}

// JSON's strings must be UTF-8 and a scope need not be, so any scope that is not ASCII is a list of bytes.
Json encode_text(const std::string& text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 128; });
  return is_ascii ? Json(text) : Json(std::vector<uint8_t>(text.begin(), text.end()));
}

// JSON has no infinity and no NaN, so a float is a string.
Json encode_number(const Number& number) {
  return match(
      number.value, [](int64_t value) { return Json(value); }, [](uint64_t value) { return Json(value); },
      [](double value) { return Json(fmt::to_string(value)); });
}

Json encode_argument(const Argument& argument) {
  return match(
      argument, [](const StageId& id) { return Json(id.number); }, [](const TensorId& id) { return encode(id); },
      [](const std::vector<TensorId>& ids) { return encode(ids); }, [](const LoopId& id) { return encode(id); },
      [](const std::vector<LoopId>& ids) { return encode(ids); }, [](int64_t value) { return Json(value); },
      [](const std::string& text) { return encode_text(text); },
      [](const Number& number) { return encode_number(number); },
      [](const IntrinsicName& code) { return encode_text(code.name); },
      [](const EngineName& code) { return encode_text(code.name); },
      [](const SplitOptions& options) { return Json(tail_name(options.tail)); },
      [](const ScopeOptions& options) {
        return Json{{"capacity", options.capacity ? Json(*options.capacity) : Json()},
                    {"alignment", options.alignment}};
      });
}

// All that follows the first line.
std::string content_of(const TraceData& trace) {
  const auto line = [](const Json& json) { return "\n  " + json.dump(-1, ' ', true, Json::error_handler_t::replace); };
  std::vector<std::string> graph, instructions;
  for (const auto& [name, outline] : trace.graph) graph.push_back(line({{"name", name}, {"outline", outline}}));
  for (const Instruction& instruction : trace.instructions) {
    Json arguments = Json::array();
    for (const Argument& argument : instruction.arguments) arguments.push_back(encode_argument(argument));
    instructions.push_back(line({{"call", primitive_traits(instruction.primitive).name},
                                 {"given", arguments},
                                 {"new_loops", instruction.new_loops},
                                 {"new_stages", instruction.new_stages}}));
  }
  return fmt::format("\"graph\": [{}],\n\"instructions\": [{}]}}\n", fmt::join(graph, ","),
                     fmt::join(instructions, ","));
}

// 64-bit FNV-1a. It is against accidents alone, so the reader checks everything whatever the checksum says.
std::string checksum_of(const std::string& content) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char c : content) hash = (hash ^ c) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

// What it gives has the right arguments for each primitive, and names only stages and loops that exist by then.
class TraceReader {
 public:
  explicit TraceReader(Location where) : where_(where) {}

  TraceData read(std::string_view text) {
    // A stream gives this for a file that it could not open.
    if (text.empty()) refuse(where_, {.cause = "the saved trace is empty", .hint = "check that its file was read"});
    try {
      return read_document(Json::parse(text));
    } catch (const Json::exception& error) {
      damaged(error.what());
    }
  }

 private:
  [[noreturn]] void damaged(const std::string& fault) const {
    refuse(where_, {.cause = fmt::format("the saved trace is damaged{}: {}", place_, fault),
                    .hint = "give the whole text as to_text() wrote it; to edit a trace, use as_cpp()"});
  }

  void check_format(const Json& document) const {
    if (!document.is_object() || !document.contains("format") || document.at("format") != format_name) {
      refuse(where_, {.cause = "the text is not a saved trace", .hint = "give what to_text() wrote"});
    }
    const int64_t version = integer(document.at("version"));
    if (version < 1) damaged("its version is not positive");
    if (version > format_version) {
      refuse(where_, {.cause = fmt::format("the saved trace has version {}, and this release of Taut reads up to {}",
                                           version, format_version),
                      .hint = "use the release that saved it, or a later one"});
    }
  }

  TraceData read_document(const Json& document) {
    check_format(document);
    TraceData trace;
    for (const Json& stage : items(document.at("graph"))) {
      trace.graph.push_back({stage.at("name").get<std::string>(), stage.at("outline").get<std::string>()});
    }
    stages_ = trace.graph.size();
    for (const Json& instruction : items(document.at("instructions"))) {
      place_ = fmt::format(" in instruction {}", trace.instructions.size());
      trace.instructions.push_back(read_instruction(instruction));
    }
    place_.clear();
    if (document.at("checksum") != checksum_of(content_of(trace))) damaged("its checksum does not match");
    return trace;
  }

  Instruction read_instruction(const Json& json) {
    Instruction instruction{primitive(json.at("call").get<std::string>()), {}};
    const PrimitiveTraits traits = primitive_traits(instruction.primitive);
    const Json& arguments = items(json.at("given"));
    if (arguments.size() != traits.parameters.size()) {
      damaged(fmt::format("{} takes {} arguments", traits.name, traits.parameters.size()));
    }
    for (size_t k = 0; k < arguments.size(); ++k) {
      instruction.arguments.push_back(argument(traits.parameters[k], arguments[k]));
    }
    instruction.new_loops = json.at("new_loops").get<std::vector<std::string>>();
    instruction.new_stages = json.at("new_stages").get<std::vector<std::string>>();
    if (std::ssize(instruction.new_loops) != traits.new_loops ||
        std::ssize(instruction.new_stages) != traits.new_stages) {
      damaged(fmt::format("{} makes {} loops and {} stages", traits.name, traits.new_loops, traits.new_stages));
    }
    loops_ += instruction.new_loops.size();
    stages_ += instruction.new_stages.size();
    return instruction;
  }

  Primitive primitive(const std::string& name) const {
    for (const Primitive known : primitives_) {
      if (primitive_traits(known).name == name) return known;
    }
    damaged(fmt::format("this release of Taut has no primitive called \"{}\"", name));
  }

  Argument argument(ParameterKind parameter, const Json& json) const {
    switch (parameter) {
      case ParameterKind::stage: return StageId{index(json, stages_, "stage")};
      case ParameterKind::tensor: return tensor(json);
      case ParameterKind::tensors: return list(json, &TraceReader::tensor);
      case ParameterKind::loop: return loop(json);
      case ParameterKind::loops: return list(json, &TraceReader::loop);
      case ParameterKind::integer: return integer(json);
      case ParameterKind::text: return text(json);
      case ParameterKind::number: return number(json);
      case ParameterKind::split_options: return split_options(json);
      case ParameterKind::scope_options: return scope_options(json);
      case ParameterKind::intrinsic: return IntrinsicName{text(json)};
      case ParameterKind::engine: return EngineName{text(json)};
    }
    unreachable();
  }

  const Json& items(const Json& json) const {
    if (!json.is_array()) damaged(fmt::format("a list is expected, and the type here is {}", json.type_name()));
    return json;  // NOLINT(bugprone-return-const-ref-from-parameter): the document outlives the reader.
  }

  template <class Id>
  std::vector<Id> list(const Json& json, Id (TraceReader::*read_one)(const Json&) const) const {
    std::vector<Id> ids;
    for (const Json& item : items(json)) ids.push_back((this->*read_one)(item));
    return ids;
  }

  // The library would truncate a fraction, and wrap a large number.
  static bool fits_i64(const Json& json) {
    return json.is_number_unsigned() ? json.get<uint64_t>() <= INT64_MAX : json.is_number_integer();
  }
  int64_t integer(const Json& json) const {
    if (!fits_i64(json)) damaged("a 64-bit integer is expected");
    return json.get<int64_t>();
  }

  size_t index(const Json& json, size_t count, std::string_view what) const {
    const int64_t number = integer(json);
    if (number < 0 || std::cmp_greater_equal(number, count)) damaged(fmt::format("there is no {} {}", what, number));
    return number;
  }

  // Results and axes are checked against the graph, when the trace is replayed.
  TensorId tensor(const Json& json) const {
    return {index(json.at(0), stages_, "stage"), index(json.at(1), INT32_MAX, "result")};
  }

  LoopId loop(const Json& json) const {
    const auto kind = json.at(0).get<std::string>();
    if (kind == "made") return {LoopId::Kind::made, index(json.at(1), loops_, "loop")};
    if (kind != "axis" && kind != "reduce_axis") damaged("a loop is expected");
    return {kind == "axis" ? LoopId::Kind::axis : LoopId::Kind::reduce_axis, index(json.at(1), INT32_MAX, "axis"),
            index(json.at(2), stages_, "stage")};
  }

  std::string text(const Json& json) const {
    if (json.is_string()) return json.get<std::string>();
    std::string bytes;
    for (const Json& byte : items(json)) bytes += static_cast<char>(index(byte, 256, "byte"));
    return bytes;
  }

  Number number(const Json& json) const {
    if (fits_i64(json)) return {json.get<int64_t>()};
    if (json.is_number_unsigned()) return {json.get<uint64_t>()};
    const auto digits = json.get<std::string>();
    const char* end = digits.data() + digits.size();
    double value = 0;
    const std::from_chars_result parsed = std::from_chars(digits.data(), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end) damaged("a number is expected");
    return {value};
  }

  SplitOptions split_options(const Json& json) const {
    for (Tail tail{}; !tail_name(tail).empty(); tail = static_cast<Tail>(static_cast<int>(tail) + 1)) {
      if (json == tail_name(tail)) return {.tail = tail};
    }
    damaged("a kind of tail is expected");
  }

  ScopeOptions scope_options(const Json& json) const {
    const Json& capacity = json.at("capacity");
    return {capacity.is_null() ? std::nullopt : std::optional(integer(capacity)), integer(json.at("alignment"))};
  }

  Location where_;
  std::vector<Primitive> primitives_ = enumerators<Primitive>(primitive_traits);
  std::string place_;              // For errors.
  size_t stages_ = 0, loops_ = 0;  // How many exist before the present instruction.
};

}  // namespace

std::string Trace::to_text() const {
  const std::string content = content_of(*shared());
  return fmt::format("{{\"format\": \"{}\", \"version\": {}, \"checksum\": \"{}\",\n{}", format_name, format_version,
                     checksum_of(content), content);
}

Trace Trace::from_text(std::string_view text, Location where) {
  return Trace(std::make_shared<TraceData>(TraceReader(where).read(text)));
}

}  // namespace taut
