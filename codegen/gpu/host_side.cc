#include "codegen/gpu/host_side.h"

#include "codegen/expressions.h"
#include "codegen/gpu/kernel_function.h"
#include "runtime/array.h"

namespace taut::detail {
namespace {

Value* bytes_in(Builder& b, const Scope& scope, const Buffer& buffer) {
  return ExpressionEmitter(b, scope)(buffer.elements * byte_size(buffer.type));
}

llvm::Constant* code_of(Builder& b, const Unit& unit) {
  if (b.device() == Device::cuda) return b.text(b.ptx_of(unit));
  return b.function()->getParent()->getOrInsertGlobal(kernel_symbol(unit), b.getInt8Ty());
}

}  // namespace

void use_device_memory(Builder& b, Scope& scope, const LoopProgram& program) {
  Value* table = b.stack_memory(8 * std::ssize(program.constants), 8);
  for (size_t word = 0; const Constant& constant : program.constants) {
    BufferAddress& address = scope.buffers.at(constant.buffer.get());
    Value* copy = b.call_c("taut_constant_on_device", b.getPtrTy(),
                           {b.call_state(), address.get(b), b.getInt64(constant.data->bytes)});
    b.fail_if(b.CreateIsNull(copy));
    b.CreateStore(copy, b.word_address(table, word));
    address = {table, word++};
  }
  for (const Parameter& parameter : program.parameters) {
    if (parameter.is_output && !parameter.in_place_with) tell_simulator_of_new_buffer(b, scope, *parameter.buffer);
  }
  scope.read_element = [&b](const Expr& load, Value* address) {
    Value* element = b.reused_memory(StackUse::spill, 8);
    b.propagate_failure(b.call_c("taut_read_device", b.getInt32Ty(),
                                 {b.call_state(), element, address, b.getInt64(byte_size(load->type))}));
    return b.CreateLoad(b.memory_type(load->type), element);
  };
}

// runtime/abi.h says what the words are.
void emit_launch(Builder& b, const Scope& scope, const CallUnit& call) {
  const Unit& unit = *call.unit;
  const LaunchShape shape = unit.launch.value_or(LaunchShape());
  const std::vector<BufferRef> buffers = call.arguments.buffers();
  Values words{b.getInt64(0), b.word_address(scope.labels, call.first_label)};
  for (const Node* variable : call.arguments.variables) words.push_back(scope.variables.at(variable));
  for (const BufferRef& buffer : buffers) words.push_back(scope.buffers.at(buffer.get()).get(b));
  if (b.device() == Device::simulated) {
    for (const BufferRef& buffer : buffers) {
      words.insert(words.end(), {bytes_in(b, scope, *buffer), b.text(buffer->name)});
    }
  }
  llvm::Constant* description = llvm::ConstantStruct::getAnon({
      code_of(b, unit),                                    // code
      b.text(kernel_symbol(unit)),                         // entry
      b.text(unit.name),                                   // stage
      b.getInt64(shape.threads),                           // threads
      b.getInt64(shape.shared_bytes),                      // shared_bytes
      b.getInt64(unit.variables.size()),                   // variable_count
      b.getInt64(buffers.size()),                          // buffer_count
      b.getInt64(effects_of(unit.body).may_fail ? 1 : 0),  // may_fail
  });
  Value* blocks = ExpressionEmitter(b, scope)(call.end);
  Value* table = b.write_words(b.reused_memory(StackUse::closure, 8 * std::ssize(words)), words);
  b.propagate_failure(b.call_c("taut_launch", b.getInt32Ty(),
                               {b.call_state(), add_data(*b.function()->getParent(), description), blocks, table}));
}

void tell_simulator_of_new_buffer(Builder& b, const Scope& scope, const Buffer& buffer) {
  if (b.device() != Device::simulated) return;
  Value* data = scope.buffers.at(&buffer).get(b);
  b.propagate_failure(
      b.call_c("taut_forget_contents", b.getInt32Ty(), {b.call_state(), data, bytes_in(b, scope, buffer)}));
}

}  // namespace taut::detail
