// Each statement at the root, and the body of each parallel loop, becomes a function of its own. LLVM is slow on large
// functions, and only parameters can say that buffers do not alias. Those that only call others are not optimized.
#include "codegen/statements.h"

#include <numeric>

#include "codegen/expressions.h"
#include "codegen/outlining.h"
#include "codegen/storage.h"
#include "codegen/stores.h"
#include "codegen/streams.h"
#include "codegen/symbols.h"
#include "runtime/array.h"

namespace taut::detail {
namespace {

struct ProgramState {
  const LoopProgram& program;
  ModuleState& module;
  Functions functions;
  std::vector<ExternStage> extern_stages = {};
};

bool is_parallel_loop(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) return loop->kind == LoopKind::parallel;
  const std::vector<Stmt> inner = children_of(stmt);
  return inner.size() == 1 && is_parallel_loop(inner[0]);
}

class FunctionEmitter {
 public:
  FunctionEmitter(ProgramState& state, llvm::Function* function) : state_(state), b_(state.module, function) {}

  void emit_entry() {
    bind_arrays();
    emit(state_.program.preconditions);
    const Stmt& body = state_.program.body;
    const Block root = body.as<Block>() != nullptr ? *body.as<Block>() : Block{.statements = {body}};
    with_storage([&] { emit_root(root); });
  }

 private:
  // Ends the function.
  void with_storage(llvm::function_ref<void()> body) {
    Allocations storage(b_, scope_);
    storage_ = &storage;
    body();
    storage.close();
    storage_ = nullptr;
    b_.CreateRet(b_.getInt32(0));
  }

  Value* word_at(llvm::Type* type, Value* words, size_t index) {
    return b_.CreateLoad(type, b_.CreateConstGEP1_64(b_.getInt64Ty(), words, index));
  }

  // A TautArray is two words: the data and the shape.
  void bind_arrays() {
    const auto field = [&](unsigned argument, size_t word) {
      return word_at(b_.getPtrTy(), b_.function()->getArg(argument), word);
    };
    for (size_t i = 0; const Parameter& parameter : state_.program.parameters) {
      const Buffer& buffer = *parameter.buffer;
      Value* data = field(1, 2 * i);
      scope_.buffers[&buffer] = {.pointer = data};
      if (buffer.skew->op == Op::variable) {
        Value* bytes = b_.CreateAnd(b_.CreatePtrToInt(data, b_.getInt64Ty()), cache_line_bytes - 1);
        scope_.variables[buffer.skew.shared().get()] = b_.CreateLShr(bytes, llvm::Log2_32(byte_size(buffer.type)));
      }
      for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
        const Expr& extent = parameter.shape[axis];
        if (extent->op != Op::variable) continue;
        scope_.variables[extent.shared().get()] = word_at(b_.getInt64Ty(), field(1, 2 * i + 1), axis);
      }
      ++i;
    }
    for (size_t i = 0; const Constant& constant : state_.program.constants) {
      scope_.buffers[constant.buffer.get()] = {.pointer = field(2, 2 * i++)};
    }
  }

  // The buffers whose lives begin and end at each statement of a block.
  struct Events {
    std::vector<BufferRef> first, last, only;
  };
  static std::vector<Events> events_of(const Block& block) {
    std::vector<Events> events(block.statements.size());

    for (const auto& [buffer, first, last] : lifetimes(block)) {
      if (first == last) {
        events[first].only.push_back(buffer);
      } else {
        events[first].first.push_back(buffer);
        events[last].last.push_back(buffer);
      }
    }
    return events;
  }

  void emit_root(const Block& root) {
    const std::vector<Events> events = events_of(root);
    std::vector<Step> steps;
    for (size_t i = 0; i < events.size(); ++i) {
      for (const BufferRef& buffer : events[i].first) storage_->open(buffer);
      const auto* stage = root.statements[i].as<Produce>();
      const std::string name = stage != nullptr ? label(state_.program.stages.at(stage->stage)) : "root";
      const Stmt stmt = Block{.statements = {root.statements[i]}, .buffers = events[i].only};
      const Captures captures = captures_of(stmt, scope_);
      steps.push_back(
          {.function = outline("compute." + name, stmt, captures), .arguments = values_of(captures, scope_)});
      for (const BufferRef& buffer : events[i].last) storage_->vacate(buffer);
    }
    state_.functions.call_in_order(b_, steps);
  }

  // A function that takes the TautCall and the captures.
  llvm::Function* outline(const std::string& name, const Stmt& stmt, const Captures& captures) {
    std::vector<llvm::Type*> types(captures.variables.size(), b_.getInt64Ty());
    types.resize(types.size() + captures.buffers.size(), b_.getPtrTy());
    llvm::Function* function = state_.functions.declare(name, types);
    if (is_parallel_loop(stmt)) skip_optimization(function);
    FunctionEmitter inner(state_, function);
    inner.scope_ = bind_parameters(function, captures);
    inner.with_storage([&] { inner.emit(stmt); });
    fence_streams(inner.b_);
    return state_.functions.merge(function);
  }

  // The TautTask for an outlined loop whose first two captures are its range. The closure has the others.
  llvm::Function* task_for(llvm::Function* loop) {
    llvm::Function* task = state_.functions.declare("task", {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty()});
    skip_optimization(task);
    FunctionEmitter inner(state_, task);
    Values arguments{task->getArg(0), task->getArg(2), task->getArg(3)};
    for (size_t word = 0; arguments.size() < loop->arg_size(); ++word) {
      arguments.push_back(inner.word_at(loop->getArg(arguments.size())->getType(), task->getArg(1), word));
    }
    inner.b_.CreateRet(inner.b_.CreateCall(loop, arguments));
    return state_.functions.merge(task);
  }

  void emit(const Stmt& stmt) {
    emit_if_one_of<For, If, Store, Prefetch, Evaluate, Block, Produce, Count, CallExtern>(stmt);
  }
  template <class... Kinds>
  void emit_if_one_of(const Stmt& stmt) {
    (..., (stmt.as<Kinds>() != nullptr ? emit_kind(*stmt.as<Kinds>()) : void()));
  }

  Value* evaluate(const Expr& e) { return ExpressionEmitter(b_, scope_)(e); }

  void emit_with(const Expr& variable, Value* value, const Stmt& body) {
    scope_.variables[variable.shared().get()] = value;
    emit(body);
    scope_.variables.erase(variable.shared().get());
  }

  void emit_kind(const For& loop) {
    if (loop.kind == LoopKind::vectorized) return emit_vector_loop(loop);
    ExpressionEmitter emit_bound(b_, scope_);
    Value* begin = emit_bound(loop.begin);
    Value* end = emit_bound(loop.end);
    if (loop.kind == LoopKind::parallel) return emit_parallel_loop(loop, begin, end);
    b_.loop(begin, end, label(loop.variable->symbol->name),
            [&](Value* counter) { emit_with(loop.variable, counter, loop.body); });
  }

  void emit_vector_loop(const For& loop) {
    const int64_t lanes = loop.end.as_int().value_or(0);
    if (lanes <= 0) return;
    if (lanes == 1) return emit_with(loop.variable, b_.getInt64(0), loop.body);
    std::vector<uint64_t> indices(lanes);
    std::iota(indices.begin(), indices.end(), 0);
    scope_.lane = {loop.variable};
    scope_.lanes = lanes;
    emit_with(loop.variable, llvm::ConstantDataVector::get(b_.getContext(), indices), loop.body);
    scope_.lane = {};
    scope_.lanes = 1;
  }

  void emit_parallel_loop(const For& loop, Value* begin, Value* end) {
    const For part{
        .variable = loop.variable, .begin = new_variable("begin"), .end = new_variable("end"), .body = loop.body};
    Captures captures = captures_of(part, scope_);
    Value* closure = b_.pass_words(values_of(captures, scope_));
    captures.variables.insert(captures.variables.begin(), {part.begin.shared().get(), part.end.shared().get()});
    llvm::Function* task = task_for(outline("parallel." + label(loop.variable->symbol->name), part, captures));
    b_.propagate_failure(b_.call_c("taut_parallel_for", b_.getInt32Ty(), {b_.call_state(), task, closure, begin, end}));
  }

  void emit_kind(const If& choice) {
    b_.when(evaluate(choice.condition), [&] { emit(choice.then); }, [&] { emit(choice.otherwise); });
  }

  void emit_kind(const Store& store) { emit_store(b_, scope_, store); }

  void emit_kind(const Prefetch& hint) {
    Value* address = ExpressionEmitter(b_, scope_).access(load(hint.buffer, hint.offset)).base;
    Value *to_read = b_.getInt32(0), *nearest_cache = b_.getInt32(3), *of_data = b_.getInt32(1);
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {address->getType()}, {address, to_read, nearest_cache, of_data});
  }

  void emit_kind(const Evaluate& statement) { evaluate(statement.value); }

  void emit_kind(const Block& block) {
    const std::vector<Events> events = events_of(block);
    for (size_t i = 0; i < events.size(); ++i) {
      const auto& [first, last, only] = events[i];
      for (const BufferRef& buffer : llvm::concat<const BufferRef>(first, only)) storage_->open_private(buffer);
      emit(block.statements[i]);
      for (const BufferRef& buffer : llvm::concat<const BufferRef>(last, only)) storage_->vacate(buffer);
    }
  }

  void emit_kind(const Produce& stage) {
    if (!state_.program.options.checked) return emit(stage.body);
    Value* start = b_.call_c("taut_now", b_.getInt64Ty(), {});
    emit(stage.body);
    b_.call_c("taut_add_time", b_.getVoidTy(), {b_.call_state(), b_.getInt64(stage.stage), start});
  }

  void emit_kind(const Count& count) {
    if (!state_.program.options.checked) return;
    Value* live = b_.lane_bits(b_.broadcast(evaluate(count.guard), scope_.lanes));
    b_.call_c("taut_add_evaluations", b_.getVoidTy(),
              {b_.call_state(), b_.getInt64(count.stage), b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, live)});
  }

  void emit_kind(const CallExtern& call) {
    ExternStage stage{.name = state_.program.stages.at(call.stage), .function = call.function};
    Values arrays;
    const auto pass = [&](const ShapedBuffer& operand) -> ExternStage::Operand {
      Values shape;
      for (const Expr& extent : operand.shape) shape.push_back(evaluate(extent));
      arrays.insert(arrays.end(), {scope_.buffers.at(operand.buffer.get()).pointer, b_.pass_words(shape)});
      return {.type = operand.buffer->type, .rank = shape.size()};
    };
    for (const ShapedBuffer& input : call.inputs) stage.inputs.push_back(pass(input));
    for (const ShapedBuffer& output : call.outputs) stage.outputs.push_back(pass(output));
    Value* index = b_.getInt64(state_.extern_stages.size());
    state_.extern_stages.push_back(std::move(stage));
    b_.propagate_failure(
        b_.call_c("taut_run_extern_stage", b_.getInt32Ty(), {b_.call_state(), index, b_.pass_words(arrays)}));
  }

  ProgramState& state_;
  Builder b_;
  Scope scope_;
  Allocations* storage_ = nullptr;
};

}  // namespace

std::vector<ExternStage> emit_program(const LoopProgram& program, Features features, llvm::Module& module) {
  if (program.options.strict_floats) features.fma = false;
  ModuleState shared{.module = module, .features = features};
  ProgramState state{.program = program, .module = shared, .functions = Functions(shared)};
  llvm::Type* pointer = llvm::PointerType::getUnqual(module.getContext());
  llvm::Function* entry = state.functions.declare(entry_symbol, {pointer, pointer});
  entry->setLinkage(llvm::Function::ExternalLinkage);
  skip_optimization(entry);
  FunctionEmitter(state, entry).emit_entry();
  return std::move(state.extern_stages);
}

}  // namespace taut::detail
