// The two devices part only after LLVM's passes:
//
//   unit -> LLVM IR -> cleaned up, with neighbouring accesses joined -+-> PTX
//                                                                     +-> with calls of the simulator -> this CPU's
//                                                                     code
#include "codegen/gpu/device_code.h"

#include <fmt/format.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "codegen/cpu/machine_pool.h"
#include "codegen/gpu/kernel_function.h"
#include "codegen/gpu/remainder.h"
#include "codegen/gpu/simulated_code.h"
#include "runtime/interruption.h"

namespace taut::detail {
namespace {

// They steer the choice of a CPU's instructions, and mean nothing more.
void drop_arithmetic_fences(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::arithmetic_fence) continue;
    instruction.replaceAllUsesWith(call->getArgOperand(0));
    instruction.eraseFromParent();
  }
}

void optimize_for_gpu(Translation& translation, ModuleState& module) {
  define_remainders(module);
  for (llvm::Function& function : module.module) drop_arithmetic_fences(function);
  // Promotion reads an element before the loop that first writes it, which the simulator could not tell from a fault.
  translation.run_passes(
      fmt::format("function({},load-store-vectorizer,dce)", clean_up_passes("licm-without-promotion")));
  stop_if_interrupted();
}

// A launch gives its block one piece of shared memory, whose size it states.
void lay_out_shared_memory(const KernelFunction& kernel) {
  llvm::Module& module = *kernel.function->getParent();
  llvm::IRBuilder<> b(module.getContext());
  for (const auto& [buffer, variable] : kernel.shared) {
    llvm::GlobalVariable* all = module.getGlobalVariable("shared_memory");
    if (all == nullptr) {
      all = new llvm::GlobalVariable(module, variable->getValueType(), false, variable->getLinkage(), nullptr,
                                     "shared_memory", nullptr, variable->getThreadLocalMode(),
                                     variable->getAddressSpace());
      all->setAlignment(variable->getAlign());
    }
    variable->replaceAllUsesWith(b.CreateConstGEP1_64(b.getInt8Ty(), all, buffer->shared_offset));
    variable->eraseFromParent();
  }
}

}  // namespace

std::string device_code_of(const Unit& unit, const LoopProgram& program, const std::optional<ObjectCache>& cache) {
  const bool is_simulated = program.target.device == Device::simulated;
  Translation translation(find_gpu_machine(program.gpu.number));
  ModuleState module{translation.module(), program.target};
  const KernelFunction kernel = emit_kernel_function(module, unit);
  const bool is_cached = cache && !is_simulated;
  const std::string source = is_cached ? translation.source() : "";
  if (std::optional<std::string> kept = is_cached ? cache->find(source) : std::nullopt) return std::move(*kept);

  optimize_for_gpu(translation, module);
  if (is_simulated) {
    translation.retarget(borrow_machine(program.target.cpu, {}));
    rewrite_for_simulator(kernel, unit);
    translation.run_passes("coro-early,cgscc(coro-split),coro-cleanup");
    return translation.object();
  }
  lay_out_shared_memory(kernel);
  std::string ptx = translation.assembly();
  if (is_cached) cache->keep(source, ptx);
  return ptx;
}

std::unique_ptr<Translation> gpu_translation_of(const LoopProgram& program) {
  auto translation = std::make_unique<Translation>(find_gpu_machine(program.gpu.number));
  ModuleState module{translation->module(), program.target};
  std::vector<KernelFunction> kernels;
  for (const auto& unit : program.units) kernels.push_back(emit_kernel_function(module, *unit));
  optimize_for_gpu(*translation, module);
  std::ranges::for_each(kernels, lay_out_shared_memory);
  return translation;
}

}  // namespace taut::detail
