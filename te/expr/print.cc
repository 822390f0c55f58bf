#include "te/expr/print.h"

#include <fmt/ranges.h>

#include <cmath>
#include <ostream>

#include "runtime/float_settings.h"
#include "runtime/refuse.h"
#include "te/arith/constant_interval.h"
#include "te/expr/walk.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

// A longer part gets a name. Written out in full, a DAG may be exponentially long.
constexpr size_t longest_repeated_text = 60;
constexpr size_t longest_text = 2'000;

struct Text {
  std::string text;
  Precedence precedence = Precedence::primary;

  // As the operand of an operator that binds this tightly.
  std::string at_least(Precedence needed) const { return precedence >= needed ? text : "(" + text + ")"; }
  std::string above(Precedence needed) const { return precedence > needed ? text : "(" + text + ")"; }
};

std::string constant_text(const Expr& e) {
  if (e->type == DType::boolean) return is_true(e) ? "true" : "false";
  if (!is_float(e->type)) return fmt::to_string(integer_value(e));
  const DefaultFloatSettings default_floats;
  const double value = float_value(e);
  std::string text = e->type == DType::f64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

// A(i, j if i < n) is a read, A[k if i < n] a load, and what follows "if" is the guard.
Text effect_text(const Expr& e, const std::vector<Text>& operands, Printer& printer) {
  std::vector<std::string> arguments;
  for (size_t k = 1; k < operands.size(); ++k) arguments.push_back(operands[k].text);
  const std::string guard = is_true(guard_of(e)) ? "" : " if " + operands[0].text;
  if (e->op == Op::check) return {fmt::format("check({}{})", arguments[0], guard)};
  if (e->op == Op::load) return {fmt::format("{}[{}{}]", printer.name(*e->symbol), arguments[0], guard)};
  const std::string& name = e->op == Op::read ? tensor_of(e).name() : e->symbol->name;
  return {fmt::format("{}({}{})", name, fmt::join(arguments, ", "), guard)};
}

Text text_of(const Expr& e, const std::vector<Text>& operands, Printer& printer) {
  if (e->op == Op::constant) return {constant_text(e)};
  if (e->op == Op::variable) return {printer.name(*e->symbol)};
  if (e->op == Op::cast && e->payload == may_relax) return {fmt::format("relaxed_f32({})", operands[0].text)};
  if (e->op == Op::cast) return {fmt::format("{}({})", e->type, operands[0].text)};
  if (e->op == Op::bitcast) return {fmt::format("bitcast({}, {})", e->type, operands[0].text)};
  if (e->op == Op::reduce) {
    const Formula::Reduction& reduction = e->as<ReduceSymbol>().reduction;
    std::vector<Expr> axes;
    for (const ReduceRange& range : reduction.ranges) axes.push_back(range.axis);
    return {fmt::format("{}({}, {{{}}})", e->symbol->name, fmt::join(printer(reduction.values), ", "),
                        fmt::join(printer(axes), ", "))};
  }
  if (is_effect(e->op)) return effect_text(e, operands, printer);
  using enum Precedence;
  const auto [name, kind, precedence, arity] = op_traits(e->op);
  if (precedence == prefix) return {std::string(name) + operands[0].at_least(primary), prefix};
  if (precedence == bits) {
    return {fmt::format("{} {} {}", operands[0].at_least(prefix), name, operands[1].at_least(prefix)), bits};
  }
  if (precedence != primary) {
    // Operators group from the left, but a < b == c would mislead.
    const Precedence left = precedence == relation ? additive : precedence;
    const Precedence right = precedence == relation ? bits : precedence;
    return {fmt::format("{} {} {}", operands[0].at_least(left), name, operands[1].above(right)), precedence};
  }
  std::vector<std::string> arguments;
  for (const Text& operand : operands) arguments.push_back(operand.text);
  return {fmt::format("{}({})", name, fmt::join(arguments, ", "))};
}

}  // namespace

std::string Printer::operator()(const Expr& e) { return (*this)(std::vector{e})[0]; }

std::vector<std::string> Printer::operator()(const std::vector<Expr>& exprs) {
  const std::vector<Expr> nodes = post_order(exprs);
  std::unordered_map<Expr, int> users;
  for (const Expr& node : nodes) {
    for (const Expr& operand : node->operands) ++users[operand];
  }
  std::unordered_map<Expr, Text> texts;
  for (const Expr& node : nodes) {
    std::vector<Text> operands;
    for (const Expr& operand : node->operands) operands.push_back(texts.at(operand));
    Text text = text_of(node, operands, *this);
    if (!operands.empty() && text.text.size() > (users[node] > 1 ? longest_repeated_text : longest_text)) {
      const std::string name = unique("t");
      bindings_.push_back(name + " = " + text.text);
      text = {name};
    }
    texts.emplace(node, std::move(text));
  }
  std::vector<std::string> results;
  for (const Expr& e : exprs) results.push_back(texts.at(e).text);
  return results;
}

const std::string& Printer::name(const Symbol& symbol) {
  const auto [entry, is_new] = names_.try_emplace(symbol.id);
  if (is_new) entry->second = unique(symbol.name);
  return entry->second;
}

std::string Printer::unique(const std::string& wanted) {
  int& count = uses_[wanted];
  if (++count == 1) return wanted;
  for (;; ++count) {  // Something else may be called i_2 already.
    std::string numbered = fmt::format("{}_{}", wanted, count);
    if (uses_[numbered]++ == 0) return numbered;
  }
}

std::string shape_text(const std::vector<Expr>& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

std::string escape_braces(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

}  // namespace taut::detail

std::ostream& taut::operator<<(std::ostream& out, const Expr& expr) {
  if (!expr.defined()) return out << "(null)";
  detail::Printer printer;
  out << printer(expr);
  const std::vector<std::string> bindings = printer.take_bindings();
  return bindings.empty() ? out : out << fmt::format(" where {}", fmt::join(bindings, ", "));
}
