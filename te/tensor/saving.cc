// One class both writes and reads, so the two cannot disagree. It takes each struct apart by a structured binding, so a
// new field fails to compile until it is listed. That, or a change to an enum's numbers, needs a new version.
#include "te/tensor/saving.h"

#include <fmt/format.h>

#include "te/tensor/definition.h"
#include "te/tensor/drafts.h"
#include "te/tensor/operation.h"

namespace taut::detail {
namespace {

constexpr int64_t saved_format = 1;

// What `define` is given, and what operators add afterwards.
struct DefinitionRecord {
  std::string name;
  std::vector<std::string> names;
  std::vector<Expr> shape;
  std::vector<DType> types;
  Formula formula;
  Location where;
  std::map<int, TypedOperation> operations;
  bool is_hoisted = false;
};

class Archive {
 public:
  enum class Mode : uint8_t { write, read };
  Archive(Saved& saved, Mode mode) : saved_(saved), is_reading_(mode == Mode::read) {}

  template <class... T>
  void operator()(T&... fields) {
    (code(fields), ...);
  }

 private:
  // The lists of a Saved.
  template <class T>
  void entry(std::vector<T>& list, size_t& next, T& value) {
    if (!is_reading_) return list.push_back(value);
    if (next == list.size()) refuse({}, {.cause = "the pickled tensor is damaged"});
    value = list[next++];
  }
  void code(int64_t& number) { entry(saved_.numbers, next_number_, number); }
  void code(std::string& text) { entry(saved_.texts, next_text_, text); }
  void code(Array& array) { entry(saved_.arrays, next_array_, array); }
  void code(ExternFunction& function) { entry(saved_.functions, next_function_, function); }
  template <class Part>
  void code_part(Part& part) {
    Savable any = part;
    entry(saved_.parts, next_part_, any);
    part = std::get<Part>(any);
  }
  void code(Axis& variable) { code_part(variable); }
  void code(Tensor& tensor) {
    int result = tensor.result();
    code(result);
    code_part(tensor);
    tensor = Tensor(tensor.shared(), result);
  }

  template <class T>
    requires std::is_enum_v<T> || std::is_integral_v<T>
  void code(T& value) {
    auto number = static_cast<int64_t>(value);
    code(number);
    value = static_cast<T>(number);
  }
  void code(double& value) {
    auto bits = std::bit_cast<int64_t>(value);
    code(bits);
    value = std::bit_cast<double>(bits);
  }
  template <class T>
  void code(std::vector<T>& list) {
    size_t size = list.size();
    code(size);
    list.resize(size);
    for (T& item : list) code(item);
  }
  template <class T>
  void code(std::optional<T>& value) {
    std::vector<T> list = value ? std::vector<T>{*value} : std::vector<T>();
    code(list);
    if (!list.empty()) value = list[0];
  }
  template <class Key, class T, class Less>
  void code(std::map<Key, T, Less>& map) {
    std::vector<std::pair<Key, T>> entries(map.begin(), map.end());
    code(entries);
    map = {entries.begin(), entries.end()};
  }
  template <class A, class B>
  void code(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class... T>
  void code(std::variant<T...>& variant) {
    size_t index = variant.index();
    code(index);
    if (is_reading_) variant = std::array{std::variant<T...>(std::in_place_type<T>)...}.at(index);
    std::visit([&](auto& held) { code(held); }, variant);
  }

  // A line of C++ here is the library's own, and means nothing in another process.
  void code(Location& place) {
    std::string file = place.is_cpp() ? "" : place.file_name();
    uint_least32_t line = place.line();
    (*this)(file, line);
    place = file.empty() ? Location() : Location::in_file(file, line);
  }

  // The nodes that are new to this archive, each after its operands, and then the number of the root.
  void code(Expr& root) {
    std::vector<Expr> fresh;
    if (root.defined() && !is_reading_) fresh = post_order({root});
    std::erase_if(fresh, [&](const Expr& e) { return number_of_.contains(e); });
    size_t count = fresh.size();
    code(count);
    fresh.resize(count);
    for (Expr& e : fresh) {
      code_node(e);
      number_of_.emplace(e, nodes_.size());
      nodes_.push_back(e);
    }
    code_known(root);
  }
  void code_known(Expr& e) {
    size_t number = is_reading_ ? 0 : number_of_.at(e);
    code(number);
    e = nodes_.at(number);
  }
  void code_node(Expr& e) {
    Node node = is_reading_ ? Node{} : *e.shared();
    size_t arity = node.operands.size();
    (*this)(node.op, node.type, node.payload, node.untyped, arity);
    node.operands.resize(arity);
    for (Expr& operand : node.operands) code_known(operand);
    code_symbol(e, node);
    if (is_reading_) e = make({node.op, node.type, node.operands, node.payload, node.symbol, node.untyped});
  }
  void code_symbol(const Expr& e, Node& node) {
    if (node.op == Op::variable) {
      Axis variable = is_reading_ ? Axis() : Axis(e.shared());
      code(variable);
      node.symbol = Expr(variable)->symbol;
    } else if (node.op == Op::read) {
      Tensor tensor = is_reading_ ? Tensor() : tensor_of(e);
      code(tensor);
      node.symbol = tensor.shared();
    } else if (node.op == Op::call) {
      std::string name = is_reading_ ? "" : node.symbol->name;
      code(name);
      node.symbol = std::make_shared<Symbol>(name);
    } else if (node.op == Op::check) {
      Failure failure = is_reading_ ? Failure() : node.as<Check>().failure;
      auto& [where, message, is_internal] = failure;
      (*this)(where, message.cause, message.state, message.hint, is_internal);
      node.symbol = std::make_shared<Check>(failure);
    } else if (node.symbol) {
      refuse({}, {.cause = "a reduction cannot be pickled by itself", .hint = "pickle a tensor that computes it"});
    }
  }

  void code(Combiner& combiner) {
    auto& [identity, state, incoming, combine, finish, algebra, combine_states] = combiner;
    (*this)(identity, state, incoming, combine, finish, algebra, combine_states);
  }
  void code(ReduceRange& range) {
    auto& [axis, begin, end] = range;
    (*this)(axis, begin, end);
  }
  void code(Formula::Placeholder& /*body*/) {}
  void code(Formula::Constant& body) {
    auto& [data] = body;
    code(data);
  }
  void code(Formula::Map& body) {
    auto& [values] = body;
    code(values);
  }
  void code(Formula::Reduction& body) {
    auto& [ranges, values, where, combiner] = body;
    (*this)(ranges, values, where, combiner);
  }
  void code(Formula::Scan& body) {
    auto& [axis, reverse, initial, values, where, combiner] = body;
    (*this)(axis, reverse, initial, values, where, combiner);
  }
  void code(Formula::Scatter& body) {
    auto& [base, ranges, targets, values, combiner] = body;
    (*this)(base, ranges, targets, values, combiner);
  }
  void code(Formula::Extern& body) {
    auto& [inputs, function, needs] = body;
    (*this)(inputs, function, needs);
  }
  void code(Formula::Round& body) {
    auto& [range] = body;
    code(range);
  }
  void code(Formula::States& body) {
    auto& [first] = body;
    code(first);
  }
  void code(Formula::Recurrence& body) {
    auto& [ranges, where, parts] = body;
    (*this)(ranges, where, parts);
  }
  void code(TypedOperation& operation) {
    auto& [name, inputs, attributes, result] = operation;
    (*this)(name, inputs, attributes, result);
  }
  void code(DefinitionRecord& record) {
    auto& [name, names, shape, types, formula, where, operations, is_hoisted] = record;
    auto& [axes, body] = formula;
    (*this)(name, names, shape, types, axes, body, where, operations, is_hoisted);
  }

  Saved& saved_;
  bool is_reading_;
  size_t next_number_ = 0, next_text_ = 0, next_part_ = 0, next_array_ = 0, next_function_ = 0;
  std::vector<Expr> nodes_{Expr()};
  std::unordered_map<Expr, size_t> number_of_{{Expr(), 0}};
};

void write_saved(Archive& archive, Expr e) { archive(e); }

void write_saved(Archive& archive, const Axis& axis) {
  const Expr& e = axis;
  Variable variable = e->as<Variable>();
  DType type = e->type;
  archive(variable.name, type, variable.kind, variable.begin, variable.end);
}

void write_saved(Archive& archive, const Tensor& tensor) {
  DefinitionRecord record{tensor->name, tensor->names,     tensor->shape, tensor->types, tensor->formula, tensor->where,
                          {},           tensor->is_hoisted};
  for (const auto& [result, operation] : tensor->operations) record.operations.emplace(result, *operation);
  archive(record);
}

void read_saved(Archive& archive, Expr& e) { archive(e); }

void read_saved(Archive& archive, Axis& axis) {
  const auto variable = std::make_shared<Variable>("");
  DType type{};
  archive(variable->name, type, variable->kind, variable->begin, variable->end);
  axis = Axis(make({.op = Op::variable, .type = type, .symbol = variable}).shared());
}

void read_saved(Archive& archive, Tensor& tensor) {
  DefinitionRecord record;
  archive(record);
  Drafts drafts;
  const std::vector<Tensor> results =
      record.is_hoisted ? define_hoisted(record.name, record.shape, record.types, record.formula, record.where)
                        : define(record.name, record.shape, record.types, record.formula, record.where);
  for (const Tensor& result : results) drafts.rename(result, record.names.at(result.result()));
  for (const auto& [result, operation] : record.operations) drafts.set_operation(results.at(result), operation);
  tensor = results[0];
}

}  // namespace

Saved save_for_pickle(const Savable& value) {
  Saved saved;
  Archive archive(saved, Archive::Mode::write);
  int64_t version = saved_format;
  size_t kind = value.index();
  archive(version, kind);
  std::visit([&](const auto& held) { write_saved(archive, held); }, value);
  return saved;
}

Savable restore_from_pickle(Saved saved) {
  Archive archive(saved, Archive::Mode::read);
  int64_t version = 0;
  archive(version);
  if (version != saved_format) {
    refuse({}, {.cause = fmt::format("the pickle has format {}, and this Taut reads format {}", version, saved_format),
                .hint = "load it with the Taut that wrote it, or define its tensors again"});
  }
  size_t kind = 0;
  archive(kind);
  Savable value = std::array<Savable, 3>{Expr(), Axis(), Tensor()}.at(kind);
  std::visit([&](auto& held) { read_saved(archive, held); }, value);
  return value;
}

}  // namespace taut::detail
