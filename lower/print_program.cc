// The loop IR as text.
#include <fmt/ranges.h>

#include <ostream>

#include "lower/program.h"
#include "lower/visit.h"
#include "runtime/large_stack.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {
namespace {

class ProgramPrinter {
 public:
  ProgramPrinter(const LoopProgram& program, std::ostream& out) : program_(program), out_(out) {}

  void print_all() {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : program_.parameters) {
      const BufferRef& buffer = parameter.buffer;
      parameters.push_back(fmt::format("{}{} {}[{}]", parameter.is_output ? "out " : "", buffer->type,
                                       text_.name(*buffer), fmt::join(text_(parameter.shape), ", ")));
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
    const char* memory = buffer.memory == Memory::shared ? "shared " : buffer.memory == Memory::local ? "local " : "";
    return fmt::format("{}{} {}[{}]", memory, buffer.type, text_.name(buffer), text_(buffer.elements));
  }

  // "A[64 * i : 4 x 8 by 64, 1]"
  std::string windows_text(const std::vector<StridedWindow>& windows) {
    std::vector<std::string> all;
    for (const auto& [buffer, offset, extents, strides] : windows) {
      const std::string shape =
          fmt::format(" : {} by {}", fmt::join(text_(extents), " x "), fmt::join(text_(strides), ", "));
      all.push_back(fmt::format("{}[{}{}]", text_.name(*buffer), text_(offset), extents.empty() ? "" : shape));
    }
    return fmt::to_string(fmt::join(all, "; "));
  }

  static std::string_view verb_of(CallRoutine::Timing timing) {
    switch (timing) {
      case CallRoutine::Timing::writes:
      case CallRoutine::Timing::updates: return "call";
      case CallRoutine::Timing::starts: return "start";
      case CallRoutine::Timing::waits: return "wait for";
    }
    unreachable();
  }

  static std::string_view prefix_of(Store::Mode mode) {
    switch (mode) {
      case Store::Mode::plain: return "";
      case Store::Mode::streamed: return "stream ";
      case Store::Mode::atomic: return "atomic ";
      case Store::Mode::early: return "early ";
    }
    unreachable();
  }

  static std::string text_of(const Sync& sync) {
    switch (sync.kind) {
      case Sync::Kind::barrier: return "barrier";
      case Sync::Kind::commit: return "commit";
      case Sync::Kind::wait: return fmt::format("wait for all but {}", sync.pending);
    }
    unreachable();
  }

  static std::string_view name_of(WarpCall::Kind kind) {
    switch (kind) {
      case WarpCall::Kind::shuffle_down: return "shuffle_down";
      case WarpCall::Kind::load_matrices: return "load_matrices";
      case WarpCall::Kind::load_transposed_matrices: return "load_transposed_matrices";
      case WarpCall::Kind::multiply_f16: return "multiply_f16";
      case WarpCall::Kind::multiply_bf16: return "multiply_bf16";
      case WarpCall::Kind::multiply_i8: return "multiply_i8";
    }
    unreachable();
  }

  void print(const Stmt& stmt) {
    if (stmt.empty()) return;
    const std::vector<std::string> parts = text_(expressions_of(stmt));
    match(
        stmt.node().kind,
        [&](const For& loop) {
          const std::string kind = loop.kind == LoopKind::serial ? "" : fmt::format("{} ", kind_name(loop.kind));
          const std::string& variable = text_.name(*loop.variable->symbol);
          nested(fmt::format("{}for {} in {}..{}", kind, variable, parts[0], parts[1]), loop.body);
          line("}");
        },
        [&](const Rounds& rounds) {
          const std::string condition = is_true(rounds.condition) ? "" : " while " + parts[1];
          nested(fmt::format("for {} in 0..{}{}", text_.name(*rounds.variable->symbol), parts[0], condition),
                 rounds.body);
          line("}");
        },
        [&](const Let& let) {
          line(fmt::format("let {} = {}", text_.name(*let.variable->symbol), parts[0]));
          print(let.body);
        },
        [&](const If& branch) {
          nested("if " + parts[0], branch.then);
          if (!branch.otherwise.empty()) nested("} else", branch.otherwise);
          line("}");
        },
        [&](const Store& write) {
          const auto values = std::span(parts).first(write.values.size());
          const auto targets = std::span(parts).last(write.targets.size());
          line(fmt::format("{}{} = {}", prefix_of(write.mode), fmt::join(targets, ", "), fmt::join(values, ", ")));
        },
        [&](const Prefetch& hint) { line(fmt::format("prefetch {}[{}]", text_.name(*hint.buffer), parts[0])); },
        [&](const Evaluate&) { line(parts[0]); },
        [&](const Block& list) {
          for (const BufferRef& buffer : list.buffers) line(declaration(*buffer));
          for (const Stmt& statement : list.statements) print(statement);
        },
        [&](const Produce& stage) { print(stage.body); },
        [&](const Count& count) {
          line(fmt::format("count({}{})", program_.stages[count.stage].name,
                           is_true(count.guard) ? "" : " if " + parts[0]));
        },
        [&](const CallRoutine& call) {
          const std::string inputs = windows_text(call.inputs);
          line(fmt::format("{} {} ({}) -> ({})", verb_of(call.timing), program_.routines[call.routine].name, inputs,
                           windows_text(call.outputs)));
        },
        [&](const Sync& sync) { line(text_of(sync)); },
        [&](const WarpCall& call) {
          line(fmt::format("{} = {}({})", fmt::join(std::span(parts).last(call.targets.size()), ", "),
                           name_of(call.kind), fmt::join(std::span(parts).first(call.operands.size()), ", ")));
        },
        [&](const Allocate&) { internal_error("only units have this statement"); },
        [&](const CallUnit&) { internal_error("only units have this statement"); });
  }

  const LoopProgram& program_;
  std::ostream& out_;
  Printer text_;
  size_t indent_ = 0;
};

}  // namespace
}  // namespace detail

std::ostream& operator<<(std::ostream& out, const Program& program) {
  detail::call_on_large_stack([&] { detail::ProgramPrinter(*program.shared(), out).print_all(); });
  return out;
}

}  // namespace taut
