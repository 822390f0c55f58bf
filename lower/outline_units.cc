// Cuts a program into a host plan and units. Each statement at the root becomes a unit, and so does the body of each
// parallel loop. For a GPU, only the body of each loop over blocks does.
//
//   f32 B[n]                                            host:  allocate B
//   for i in 0..n: B[i] = A[i] + 1          becomes            add_one(n, B, A)
//   for j in 0..n: C[j] = B[j] + 1                             add_one(n, C, B)
//                                                       add_one(n, to, from):  for i in 0..n: to[i] = from[i] + 1
//
// Equal units are kept once, so the layers of a model share their code. Small functions also suit LLVM, whose time
// grows faster than a function's size, and which takes only parameters to be free of aliases.
#include <fmt/format.h>

#include <map>

#include "lower/gpu/passes.h"
#include "lower/program.h"
#include "lower/visit.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

// A stage that is a long list, such as the loops of a concatenation, becomes several units.
std::vector<Stmt> pieces_of(const Stmt& stmt) {
  constexpr int64_t most_statements = 32;
  if (stmt.empty()) return {};
  const auto* list = stmt.as<Block>();
  if (!list || !list->buffers.empty()) return {stmt};
  std::vector<Stmt> pieces;
  for (auto first = list->statements.begin(); first != list->statements.end();) {
    const auto end = std::ranges::next(first, most_statements, list->statements.end());
    pieces.push_back(block(std::vector<Stmt>(std::exchange(first, end), end)));
  }
  return pieces;
}

class Outliner {
 public:
  Outliner(LoopProgram& program, Location where) : program_(program), where_(where) {}

  // A buffer that one statement alone uses goes into that statement's unit. The host holds the others.
  Stmt host_body(const Block& root) {
    std::vector<std::vector<BufferRef>> own_buffers(root.statements.size());
    std::vector<BufferRef> shared_buffers;
    for (const auto& [buffer, first, last] : lifetimes(root)) {
      (first == last && !is_for_gpu() ? own_buffers[first] : shared_buffers).push_back(buffer);
    }
    std::vector<Stmt> calls;
    for (size_t k = 0; k < root.statements.size(); ++k) {
      const auto* stage = root.statements[k].as<Produce>();
      stage_name_ = stage ? program_.stages.at(stage->stage).name : "root";
      const Stmt stmt = block({without_markers(root.statements[k])}, own_buffers[k]);
      std::vector<Stmt> own_calls;
      for (const Stmt& piece : pieces_of(stmt)) {
        own_calls.push_back(is_for_gpu() ? with_launches(piece) : call_to(piece, program_.labels));
      }
      if (stage && program_.source.options.profiled) {
        if (!program_.is_checked) {
          own_calls = {Produce{stage->stage, block(own_calls), stage->operations, stage->bytes}};
        }
        program_.timed_stages.push_back({stage->stage, place_of(root.statements[k])});
      }
      calls.insert(calls.end(), own_calls.begin(), own_calls.end());
    }
    return block(std::move(calls), std::move(shared_buffers));
  }

 private:
  bool is_for_gpu() const { return program_.target.device != Device::cpu; }

  // A product or a sum says more of where the time goes than the map that it is computed in.
  Location place_of(const Stmt& root) const {
    const ProgramStage* telling = nullptr;
    rewrite_bottom_up(root, [&](const Stmt& stmt) {
      if (stmt.as<Produce>() && (!telling || !telling->reduces)) telling = &program_.stages[stmt.as<Produce>()->stage];
      return stmt;
    });
    return telling->where;
  }

  // Only a checked program needs to know its stages apart.
  Stmt without_markers(const Stmt& root) const {
    if (program_.is_checked) return root;
    return rewrite_bottom_up(root,
                             [](const Stmt& stmt) { return stmt.as<Produce>() ? stmt.as<Produce>()->body : stmt; });
  }

  static const For* as_parallel_loop(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    return loop && loop->kind == LoopKind::parallel ? loop : nullptr;
  }

  Stmt with_tasks(const Stmt& stmt, std::vector<Label>& labels) {
    if (as_parallel_loop(stmt)) return call_to(stmt, labels);
    return map_children(stmt, [&](const Stmt& child) { return with_tasks(child, labels); });
  }

  // What lies round the loops over blocks stays in the host plan.
  Stmt with_launches(const Stmt& stmt) {
    const auto* blocks = stmt.as<For>();
    if (!blocks || blocks->kind != LoopKind::gpu_blocks) {
      return map_children(stmt, [&](const Stmt& child) { return with_launches(child); });
    }
    const Effects arguments = effects_of(For{blocks->variable, integer(0), integer(0), blocks->kind, blocks->body});
    if (const auto count = std::ssize(arguments.variables) + std::ssize(arguments.buffers());
        count > max_launch_arguments) {
      refuse(where_, {.cause = fmt::format("{} takes {} tensors and sizes, and a GPU takes at most {} at once",
                                           stage_name_, count, max_launch_arguments),
                      .hint = "compute parts of it in stages of their own"});
    }
    return finish({.name = stage_name_, .launch = launch_shape(*blocks), .body = blocks->body},
                  {.unit = {}, .arguments = arguments, .first_label = program_.labels.size(), .end = blocks->end}, {},
                  program_.labels);
  }

  // Makes a statement a unit, and appends the labels of this call to those of the caller.
  Stmt call_to(const Stmt& stmt, std::vector<Label>& callers_labels) {
    Unit unit{.name = stage_name_, .body = stmt};
    CallUnit call{.unit = {}, .arguments = effects_of(stmt), .first_label = callers_labels.size()};
    if (const For* loop = as_parallel_loop(stmt)) {
      // The caller evaluates the range, and the task runs a part of it as a serial loop.
      call.arguments = effects_of(For{loop->variable, integer(0), integer(0), LoopKind::serial, loop->body});
      call.begin = loop->begin;
      call.end = loop->end;
      unit.begin = new_variable("begin");
      unit.end = new_variable("end");
      unit.body = For{loop->variable, unit.begin, unit.end, LoopKind::serial, loop->body};
    }
    std::vector<Label> labels;
    unit.body = with_tasks(unit.body, labels);
    plan_memory(unit, BestMemory::registers);
    return finish(std::move(unit), std::move(call), std::move(labels), callers_labels);
  }

  // `labels` are those of the calls that the unit makes.
  Stmt finish(Unit unit, CallUnit call, std::vector<Label> labels, std::vector<Label>& callers_labels) {
    unit.variables = call.arguments.variables;
    unit.buffers = call.arguments.buffers();
    hash_unit(unit, labels);
    check_size(unit);
    std::ranges::move(labels, std::back_inserter(callers_labels));

    std::shared_ptr<const Unit>& kept = by_hash_[unit.hash];
    if (!kept) kept = program_.units.emplace_back(std::make_shared<Unit>(std::move(unit)));
    call.unit = kept;
    return call;
  }

  // LLVM ends the process if it runs out of memory, so it is never given more than this.
  void check_size(const Unit& unit) const {
    if (unit.size <= max_unit_nodes) return;
    refuse(where_, {.cause = fmt::format("the code of {} has {} operations, above the limit of {}", unit.name,
                                         unit.size, max_unit_nodes),
                    .hint = "unroll less, or leave some of the stages inside it at root"});
  }

  LoopProgram& program_;
  Location where_;
  std::string stage_name_;
  std::map<UnitHash, std::shared_ptr<const Unit>> by_hash_;
};

}  // namespace

void outline_units(LoopProgram& program, Location where) {
  const auto* list = program.body.as<Block>();
  Unit& host = program.host;
  host.body = Outliner(program, where).host_body(list ? *list : Block{{program.body}});
  plan_memory(host, program.target.device == Device::cpu ? BestMemory::stack : BestMemory::scratch);
  // The preconditions take their labels from the host's table too.
  Unit whole = host;
  whole.body = Block{{program.preconditions, host.body}};
  hash_unit(whole, program.labels);
  host.label_numbers = std::move(whole.label_numbers);
  host.size = whole.size;
}

}  // namespace taut::detail
