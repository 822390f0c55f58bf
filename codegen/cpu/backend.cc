#include "codegen/cpu/backend.h"

#include <fmt/format.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <sys/mman.h>

#include "codegen/cpu/long_blocks.h"
#include "codegen/cpu/odd_vectors.h"
#include "runtime/run_compiler.h"

namespace taut::detail {
namespace {

std::string generate(llvm::Module& module, const Machine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, out, nullptr, type)) internal_error("LLVM cannot emit this code");
  passes.run(module);
  return std::string(bytes);
}

// Generous, since an operation on 64 lanes may become hundreds of instructions.
int64_t bytes_to_compile(int64_t size) {
  constexpr int64_t at_any_size = int64_t{32} << 20;
  constexpr int64_t for_each_operation = int64_t{8} << 10;
  return at_any_size + (size * for_each_operation);
}

}  // namespace

Translation::Translation(Machine machine)
    : machine_(std::move(machine)),
      context_(std::make_unique<llvm::LLVMContext>()),
      module_(std::make_unique<llvm::Module>("kernel", *context_)) {
  retarget(machine_);
}

void Translation::retarget(Machine machine) {
  machine_ = std::move(machine);
#if LLVM_VERSION_MAJOR >= 21
  module_->setTargetTriple(machine_->getTargetTriple());
#else
  module_->setTargetTriple(machine_->getTargetTriple().str());
#endif
  module_->setDataLayout(machine_->createDataLayout());
}

Translation::~Translation() = default;

std::string Translation::source() const {
  std::string bytes = fmt::format("{} {} {} {} {}\n", TAUT_VERSION, LLVM_VERSION_STRING, clean_up_passes("licm"),
                                  machine_->getTargetCPU().str(), machine_->getTargetFeatureString().str());
  llvm::raw_string_ostream out(bytes);
  llvm::WriteBitcodeToFile(*module_, out);
  return bytes;
}

std::string clean_up_passes(std::string_view hoisting) {
  return fmt::format(
      "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa({}),early-cse<memssa>,simplifycfg",
      hoisting);
}

void Translation::run_passes(const std::string& names) {
  std::string faults;
  if (llvm::raw_string_ostream out(faults); llvm::verifyModule(*module_, &out)) internal_error(faults);

  llvm::PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback([](llvm::StringRef /*pass*/, const llvm::Any& code) {
    const auto* const* function = llvm::any_cast<const llvm::Function*>(&code);
    return function == nullptr || !(*function)->hasOptNone();
  });
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine_.get(), {}, {}, &callbacks);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  builder.registerPipelineParsingCallback([](llvm::StringRef name, llvm::LoopPassManager& passes, auto /*inner*/) {
    if (name != "licm-without-promotion") return false;
    llvm::LICMOptions options;
    options.MssaNoAccForPromotionCap = 0;
    passes.addPass(llvm::LICMPass(options));
    return true;
  });
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, names)) internal_error(llvm::toString(std::move(error)));
  passes.run(*module_, modules);
}

void Translation::optimize() {
  run_passes(fmt::format("function({})", clean_up_passes("licm")));
  for (llvm::Function& function : *module_) {
    if (function.isDeclaration()) continue;
    cut_long_blocks(function);
    pad_odd_vectors(function);
  }
}

std::string Translation::object() { return generate(*module_, machine_, llvm::CodeGenFileType::ObjectFile); }
std::string Translation::assembly() { return generate(*module_, machine_, llvm::CodeGenFileType::AssemblyFile); }

// Maps that much without touching it, which fails under a limit on the address space or on committed memory.
bool has_memory_to_compile(int64_t size, int threads) {
  constexpr int64_t for_a_new_thread = int64_t{160} << 20;  // Its stack, and the arena that malloc reserves for it.
  const int64_t bytes = (threads * bytes_to_compile(size)) + ((threads - 1) * for_a_new_thread);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

void require_memory_to_compile(int64_t size, Location where) {
  if (has_memory_to_compile(size, 1)) return;
  refuse(where, {.cause = fmt::format("out of memory: compiling may take {} MiB more", bytes_to_compile(size) >> 20),
                 .hint = out_of_memory_hint});
}

}  // namespace taut::detail
