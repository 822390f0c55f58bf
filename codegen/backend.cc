#include "codegen/backend.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/builder.h"
#include "codegen/odd_vectors.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

constexpr size_t most_optimized_instructions = 5'000;

constexpr const char* pipeline =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,"
    "simplifycfg)";

void expect_success(llvm::Error error) {
  if (error) internal_error(llvm::toString(std::move(error)));
}

template <class T>
T value_of(llvm::Expected<T> result) {
  expect_success(result.takeError());
  return std::move(*result);
}

std::string compile(llvm::Module& module, const Machine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  llvm::legacy::PassManager passes;
  if (machine.llvm->addPassesToEmitFile(passes, out, nullptr, type)) internal_error("LLVM cannot emit this code");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

std::unique_ptr<llvm::Module> new_module(llvm::LLVMContext& context, const Machine& machine) {
  auto module = std::make_unique<llvm::Module>("kernel", context);
#if LLVM_VERSION_MAJOR >= 21
  module->setTargetTriple(machine.llvm->getTargetTriple());
#else
  module->setTargetTriple(machine.llvm->getTargetTriple().str());
#endif
  module->setDataLayout(machine.llvm->createDataLayout());
  return module;
}

void optimize(llvm::Module& module, const Machine& machine) {
  std::string faults;
  if (llvm::raw_string_ostream out(faults); llvm::verifyModule(module, &out)) internal_error(faults);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine.llvm.get());
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  expect_success(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
  for (llvm::Function& function : module) {
    pad_odd_vectors(function);
    // LLVM's optimizing back end takes quadratic time over one block, and so would take minutes.
    const auto is_vast = [](const llvm::BasicBlock& block) { return block.size() > most_optimized_instructions; };
    if (llvm::any_of(function, is_vast)) skip_optimization(&function);
  }
}

std::string compile_to_object(llvm::Module& module, const Machine& machine) {
  return compile(module, machine, llvm::CodeGenFileType::ObjectFile);
}

std::string compile_to_assembly(llvm::Module& module, const Machine& machine) {
  return compile(module, machine, llvm::CodeGenFileType::AssemblyFile);
}

std::shared_ptr<void> load_object(const std::string& object, const SymbolTable& imports, const std::string& symbol) {
  namespace orc = llvm::orc;
  // One for each object, so that kernels share nothing and leave nothing behind.
  const std::shared_ptr<orc::LLJIT> jit =
      value_of(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create());
  orc::SymbolMap addresses;
  for (const auto& [name, address] : imports) {
    addresses[jit->mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Callable};
  }
  expect_success(jit->getMainJITDylib().define(orc::absoluteSymbols(std::move(addresses))));
  expect_success(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  return {jit, value_of(jit->lookup(symbol)).toPtr<void*>()};
}

}  // namespace taut::detail
