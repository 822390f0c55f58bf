// The loop IR as text.
#include <fmt/ranges.h>

#include <ostream>

#include "lower/ir.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {
namespace {

class ProgramPrinter {
 public:
  ProgramPrinter(const LoopProgram& program, std::ostream& out) : program_(program), out_(out) {}

  void print_all() {
    std::vector<std::string> parameters;
    for (const auto& [buffer, shape, declared, is_output] : program_.parameters) {
      parameters.push_back(fmt::format("{}{} {}[{}]", is_output ? "out " : "", buffer->type, text_.name(*buffer),
                                       fmt::join(text_(shape), ", ")));
    }
    line(fmt::format("kernel({}) {{", fmt::join(parameters, ", ")));
    ++indent_;
    for (const Constant& constant : program_.constants) line("const " + declaration(*constant.buffer));
    print(program_.preconditions);
    print(program_.body);
    --indent_;
    line("}");
  }

 private:
  void line(const std::string& text) {
    const std::string margin(2 * indent_, ' ');
    for (const std::string& binding : text_.take_bindings()) out_ << margin << "let " << binding << '\n';
    out_ << margin << text << '\n';
  }

  void nested(const std::string& head, const Stmt& body) {
    line(head + " {");
    ++indent_;
    print(body);
    --indent_;
  }

  std::string declaration(const Buffer& buffer) {
    return fmt::format("{} {}[{}]", buffer.type, text_.name(buffer), text_(buffer.elements));
  }

  std::string names(const std::vector<ShapedBuffer>& buffers) {
    std::vector<std::string> all;
    for (const ShapedBuffer& shaped : buffers) all.push_back(text_.name(*shaped.buffer));
    return fmt::to_string(fmt::join(all, ", "));
  }

  void print(const Stmt& stmt) {
    const std::vector<std::string> parts = text_(expressions_of(stmt));
    if (const auto* loop = stmt.as<For>()) {
      const std::string kind = loop->kind == LoopKind::serial ? "" : fmt::format("{} ", kind_name(loop->kind));
      nested(fmt::format("{}for {} in {}..{}", kind, text_.name(*loop->variable->symbol), parts[0], parts[1]),
             loop->body);
      line("}");
    } else if (const auto* branch = stmt.as<If>()) {
      nested("if " + parts[0], branch->then);
      if (!branch->otherwise.empty()) nested("} else", branch->otherwise);
      line("}");
    } else if (const auto* write = stmt.as<Store>()) {
      const std::span<const std::string> all(parts);
      line(fmt::format("{}{} = {}", write->streams ? "stream " : "", fmt::join(all.last(write->targets.size()), ", "),
                       fmt::join(all.first(write->values.size()), ", ")));
    } else if (const auto* hint = stmt.as<Prefetch>()) {
      line(fmt::format("prefetch {}[{}]", text_.name(*hint->buffer), parts[0]));
    } else if (const auto* list = stmt.as<Block>()) {
      for (const BufferRef& buffer : list->buffers) line(declaration(*buffer));
      for (const Stmt& statement : list->statements) print(statement);
    } else if (const auto* produce = stmt.as<Produce>()) {
      print(produce->body);
    } else if (const auto* count = stmt.as<Count>()) {
      line(fmt::format("count({}{})", program_.stages[count->stage], is_true(count->guard) ? "" : " if " + parts[0]));
    } else if (const auto* call = stmt.as<CallExtern>()) {
      line(fmt::format("{} = extern({})", names(call->outputs), names(call->inputs)));
    } else if (stmt.as<Evaluate>()) {
      line(parts[0]);
    }
  }

  const LoopProgram& program_;
  std::ostream& out_;
  Printer text_;
  size_t indent_ = 0;
};

}  // namespace
}  // namespace detail

std::ostream& operator<<(std::ostream& out, const Program& program) {
  detail::ProgramPrinter(*program.shared(), out).print_all();
  return out;
}

}  // namespace taut
