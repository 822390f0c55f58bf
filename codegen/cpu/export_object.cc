// Wraps the code that `build` would compile, so that a C program can link it:
//
//   static TautStatus sgemm_run.taut_kernel(...) { ... }                      the kernel
//   static TautExport description = {version, "sgemm_run", "avx2 fma", ...};  its parameters, constants and needs
//   int sgemm_run(a, b, c) { return taut_call_export(&description, {a, b, c}); }
//   int sgemm_run_with(arguments, count, options) { return taut_call_export_with(&description, ...); }
//
// Several kernels each have a description, and the functions hand a TautChain of them to the runtime.
// Only the kernel may use more than the oldest CPU has, so the runtime gets to check the CPU first.
#include "codegen/cpu/export_object.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>
#include <taut/call.h>

#include "codegen/cpu/backend.h"
#include "codegen/cpu/functions.h"
#include "codegen/symbols.h"
#include "lower/visit.h"
#include "runtime/array.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

using Words = std::vector<llvm::Constant*>;

class Packager {
 public:
  Packager(llvm::Module& module, std::string function)
      : module_(module), b_(module.getContext()), function_(std::move(function)) {}

  void add(ModuleState& state, const ExportedProgram& program, const PortableMachine& machine) {
    llvm::Function* dense = emit(state, *program.dense, "dense");
    Words variants;
    for (const StridedProgram& variant : program.variants) {
      std::vector<int64_t> kinds;
      for (const ArrayLayout layout : variant.layouts) kinds.push_back(static_cast<int64_t>(layout));
      variants.insert(variants.end(), {emit(state, *variant.program, "strided"), numbers(kinds)});
    }
    descriptions_.push_back(describe(*program.dense, dense, variants, machine));
    links_.insert(links_.end(),
                  {descriptions_.back(), numbers(program.link.slots), word(program.link.gives_size ? 1 : 0)});
  }

  // Makes all its functions private to the object, and lets them use what the CPU has.
  void make_kernel_private(const PortableMachine& machine) {
    std::vector<std::string> enabled;
    for (const std::string_view extension : machine.extensions) enabled.push_back(fmt::format("+{}", extension));
    for (llvm::Function& function : module_) {
      if (function.isDeclaration()) continue;
      function.setName(function_ + "." + function.getName().str());
      function.setLinkage(llvm::Function::InternalLinkage);
      function.addFnAttr("tune-cpu", machine.cpu);
      function.addFnAttr("target-features", llvm::join(enabled, ","));
    }
  }

  // Gives the functions of call_extern the names that they have in C, and says whether there are any.
  bool name_imports(Location where) {
    bool any = false;
    for (llvm::Function& function : module_) {
      llvm::StringRef name = function.getName();
      if (!function.isDeclaration() || !name.consume_front(extern_prefix)) continue;
      if (!llvm::Regex("^[A-Za-z_][A-Za-z0-9_]*$").match(name) || name == function_ || name == function_ + "_with") {
        refuse(where,
               {.cause = fmt::format("call_extern names \"{}\", which cannot be a function of the host", name.str()),
                .hint = "give a C identifier other than " + function_});
      }
      function.setName("\1" + name.str());  // LLVM drops the mark, which keeps it apart from its own calls of libm.
      any = true;
    }
    return any;
  }

  // The C functions, and a destructor that frees what the runtime has kept for it.
  void add_interface(size_t parameter_count) {
    const bool is_chain = descriptions_.size() > 1;
    const std::string call = is_chain ? "taut_call_chain" : "taut_call_export";
    llvm::Constant* description =
        is_chain ? record({b_.getInt64(parameter_count), word(std::ssize(descriptions_)), record(links_)})
                 : descriptions_[0];
    llvm::Function* run = define(function_, b_.getInt32Ty(), parameter_count, llvm::Function::ExternalLinkage);
    llvm::Value* tensors = b_.CreateAlloca(b_.getPtrTy(), b_.getInt64(run->arg_size()));
    for (llvm::Argument& tensor : run->args()) {
      b_.CreateStore(&tensor, b_.CreateConstGEP1_64(b_.getPtrTy(), tensors, tensor.getArgNo()));
    }
    b_.CreateRet(b_.CreateCall(declare(call, b_.getInt32Ty(), 2), {description, tensors}));

    llvm::Type* pointer = b_.getPtrTy();
    llvm::Function* with =
        llvm::Function::Create(llvm::FunctionType::get(b_.getInt32Ty(), {pointer, b_.getInt64Ty(), pointer}, false),
                               llvm::Function::ExternalLinkage, function_ + "_with", module_);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", with));
    const llvm::FunctionCallee call_with =
        module_.getOrInsertFunction(call + "_with", b_.getInt32Ty(), pointer, pointer, b_.getInt64Ty(), pointer);
    b_.CreateRet(b_.CreateCall(call_with, {description, with->getArg(0), with->getArg(1), with->getArg(2)}));

    llvm::Function* unload = define(function_ + ".unload", b_.getVoidTy(), 0, llvm::Function::InternalLinkage);
    for (llvm::Constant* kernel : descriptions_) {
      b_.CreateCall(declare("taut_unload_export", b_.getVoidTy(), 1), {kernel});
    }
    b_.CreateRetVoid();
    constexpr int usual_priority = 65535;
    llvm::appendToGlobalDtors(module_, unload, usual_priority);
  }

 private:
  llvm::Function* emit(ModuleState& state, const LoopProgram& program, const char* kind) {
    emit_program(state, program);
    llvm::Function* entry = module_.getFunction(entry_symbol);
    entry->setName(fmt::format("{}.{}", entry_symbol, kind));
    return entry;
  }

  // The fields are those of runtime/exported.h. Each variant is two words.
  llvm::GlobalVariable* describe(const LoopProgram& program, llvm::Function* entry, const Words& variants,
                                 const PortableMachine& machine) {
    Words parameters, uses, constants;
    for (const Parameter& parameter : program.parameters) {
      const ArgumentRule rule = parameter.rule();
      parameters.insert(parameters.end(),
                        {text(rule.name), word(static_cast<int64_t>(rule.type)), word(std::ssize(rule.shape)),
                         numbers(rule.shape), text(rule.shape_text), word(rule.is_output ? 1 : 0)});
      uses.insert(uses.end(), {word(rule.follows_from_inputs ? 1 : 0),
                               word(rule.in_place_with ? static_cast<int64_t>(*rule.in_place_with) : -1)});
    }
    for (const Constant& constant : program.constants) {
      const llvm::StringRef bytes(static_cast<const char*>(constant.data.data()), constant.data->bytes);
      llvm::GlobalVariable* data = global(llvm::ConstantDataArray::getString(b_.getContext(), bytes, false));
      data->setAlignment(llvm::Align(cache_line_bytes));
      constants.insert(constants.end(), {data, numbers(constant.data.shape())});
    }
    llvm::GlobalVariable* description = record({
        word(TAUT_INTERFACE_VERSION),                                    // version
        text(function_),                                                 // name
        text(llvm::join(machine.extensions, " ")),                       // features
        entry,                                                           // entry
        word(std::ssize(program.parameters)),                            // parameter_count
        record(parameters),                                              // parameters
        record(constants),                                               // constants
        word(program.is_checked ? std::ssize(program.stages) : 0),       // counted_stages
        word(0),                                                         // loaded
        word(program.target.device == Device::cuda ? kDLCUDA : kDLCPU),  // device
        record(uses),                                                    // uses
        word(std::ssize(variants) / 2),                                  // variant_count
        record(variants),                                                // variants
    });
    description->setConstant(false);
    return description;
  }

  llvm::GlobalVariable* global(llvm::Constant* value) { return add_data(module_, value); }
  llvm::Constant* word(int64_t value) { return b_.getInt64(value); }
  llvm::Constant* text(const std::string& characters) {
    return global(llvm::ConstantDataArray::getString(b_.getContext(), characters));
  }
  llvm::Constant* numbers(const std::vector<int64_t>& values) {
    return global(llvm::ConstantDataArray::get(b_.getContext(), values));
  }
  llvm::GlobalVariable* record(const Words& words) {
    return global(llvm::ConstantStruct::getAnon(b_.getContext(), words));
  }

  llvm::FunctionType* taking_pointers(llvm::Type* result, size_t count) {
    return llvm::FunctionType::get(result, std::vector<llvm::Type*>(count, b_.getPtrTy()), false);
  }
  llvm::FunctionCallee declare(const std::string& name, llvm::Type* result, size_t pointers) {
    return module_.getOrInsertFunction(name, taking_pointers(result, pointers));
  }
  // Leaves the builder at its start.
  llvm::Function* define(const std::string& name, llvm::Type* result, size_t pointers,
                         llvm::Function::LinkageTypes linkage) {
    llvm::Function* function = llvm::Function::Create(taking_pointers(result, pointers), linkage, name, module_);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "entry", function));
    return function;
  }

  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  std::string function_;
  Words descriptions_;
  Words links_;  // Three for each.
};

void require_exportable(const std::vector<ExportedProgram>& programs, Location where) {
  int64_t bytes = 0, size = 0;
  for (const auto& [program, variants, link] : programs) {
    if (!program->routines.empty()) {
      refuse(where,
             {.cause = program->routines[0].name + " is C++ code of this process, and cannot be exported",
              .hint = "export a schedule without tensorize and copy_with; for an extern stage, export the stages "
                      "before and after it as two kernels, or in C++ define it with compute"});
    }
    for (const Constant& constant : program->constants) bytes += constant.data->bytes;
    size += program->size();
    for (const StridedProgram& variant : variants) size += variant.program->size();
  }
  if (bytes > max_exported_constant_bytes) {
    refuse(where, {.cause = fmt::format("the kernel holds {} bytes of constants, and the limit for export is {}", bytes,
                                        max_exported_constant_bytes),
                   .hint = "make the largest of them inputs"});
  }
  require_memory_to_compile(size, where);
}

}  // namespace

ObjectFile export_object(const std::string& function, size_t parameter_count,
                         const std::vector<ExportedProgram>& programs, const PortableMachine& machine, Location where) {
  require_exportable(programs, where);
  Translation translation(machine.oldest);
  ModuleState module{.module = translation.module(), .target = programs[0].dense->target, .is_exported = true};
  Packager packager(translation.module(), function);
  for (const ExportedProgram& program : programs) packager.add(module, program, machine);
  packager.make_kernel_private(machine);
  const bool calls_host = packager.name_imports(where);
  packager.add_interface(parameter_count);
  translation.optimize();
  return {.bytes = translation.object(), .calls_host = calls_host};
}

}  // namespace taut::detail
