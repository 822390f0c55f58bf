#include "codegen/kernel.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ScopedPrinter.h>

#include <chrono>

#include "codegen/backend.h"
#include "codegen/machine_pool.h"
#include "codegen/statements.h"
#include "codegen/symbols.h"
#include "runtime/array.h"
#include "runtime/call.h"
#include "runtime/parallel.h"
#include "runtime/refuse.h"
#include "runtime/signature.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {

struct CompiledKernel {
  Program program;
  Signature signature;
  std::vector<TautArray> constants;
  std::shared_ptr<void> entry;
  mutable KernelState state;
};

namespace {

// A program as optimized LLVM IR. It is large, so a Kernel makes it again when asked for its text.
struct Translation {
  explicit Translation(const Program& program, Location where = Location::current())
      : machine(borrow_machine(program->options.cpu, where)),
        module(new_module(context, machine)),
        extern_stages(emit_program(*program.shared(), machine.features, *module)) {
    optimize(*module, machine);
  }

  llvm::LLVMContext context;
  Machine machine;
  std::unique_ptr<llvm::Module> module;
  std::vector<ExternStage> extern_stages;
};

void* find_extern_function(const std::string& name, Location where) {
  void* address = name.find('\0') == std::string::npos ? dlsym(RTLD_DEFAULT, name.c_str()) : nullptr;
  if (address == nullptr) {
    refuse(where, {.cause = fmt::format("call_extern names \"{}\", and this process has no such function", name),
                   .hint = "define it as extern \"C\", not static or hidden, and link with -rdynamic"});
  }
  return address;
}

SymbolTable imports_of(const llvm::Module& module, Location where) {
  SymbolTable imports;
  for (const auto& [name, address] : runtime_functions()) imports.emplace_back(name, address);
  for (const llvm::Function& function : module) {
    if (llvm::StringRef name = function.getName(); name.consume_front(extern_prefix)) {
      imports.emplace_back(function.getName(), find_extern_function(name.str(), where));
    }
  }
  return imports;
}

}  // namespace

ArgumentRule rule_of(const Parameter& parameter) {
  std::vector<int64_t> shape;
  for (const Expr& extent : parameter.shape) shape.push_back(extent.as_int().value_or(ArgumentRule::any_extent));
  return {.name = parameter.buffer->name,
          .type = parameter.buffer->type,
          .shape = shape,
          .shape_text = parameter.shape_text,
          .is_output = parameter.is_output};
}

Kernel compile(const Program& program, Location where) {
  auto kernel = std::make_shared<CompiledKernel>();
  kernel->program = program;
  for (const Parameter& parameter : program->parameters) kernel->signature.push_back(rule_of(parameter));
  for (const Constant& constant : program->constants) {
    kernel->constants.push_back({.data = constant.data.data(), .shape = constant.data.shape().data()});
  }
  kernel->state.max_threads = max_threads_from_environment(where);
  if (program->options.checked) kernel->state.counters = std::vector<StageCounters>(program->stages.size());

  require_runnable(program->options.cpu, where);
  Translation translation(program, where);
  kernel->state.extern_stages = std::move(translation.extern_stages);
  const SymbolTable imports = imports_of(*translation.module, where);
  kernel->entry = load_object(compile_to_object(*translation.module, translation.machine), imports, entry_symbol);
  return Kernel(kernel);
}

std::string assembly_of(const Program& program) {
  Translation translation(program);
  return compile_to_assembly(*translation.module, translation.machine);
}

}  // namespace detail

Kernel build(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
             Location where) {
  return detail::compile(lower(schedule, arguments, options, where), where);
}

void Kernel::call(std::span<const Array* const> arrays, Location where) const {
  const detail::CompiledKernel& kernel = *shared();
  llvm::SmallVector<TautArray, detail::usual_arguments> arguments;
  arguments.resize_for_overwrite(arrays.size());
  llvm::SmallVector<const detail::View*, detail::usual_arguments> views;
  for (const Array* array : arrays) views.push_back(array->defined() ? array->shared().get() : nullptr);
  detail::pass_arguments(kernel.signature, views, arguments.data(), where);
  TautCall call{.kernel = kernel.state};
  if (reinterpret_cast<TautEntry>(kernel.entry.get())(&call, arguments.data(), kernel.constants.data()) != 0) {
    detail::refuse(where, {.cause = call.failure});
  }
}

void Kernel::run(const std::vector<Array>& arrays, Location where) const {
  llvm::SmallVector<const Array*, detail::usual_arguments> pointers;
  for (const Array& array : arrays) pointers.push_back(&array);
  call(pointers, where);
}

std::string Kernel::llvm_ir() const { return llvm::to_string(*detail::Translation(shared()->program).module); }

std::string Kernel::assembly() const { return detail::assembly_of(shared()->program); }

std::vector<StageProfile> Kernel::profile(Location where) const {
  const detail::CompiledKernel& kernel = *shared();
  if (!kernel.program->options.checked) {
    detail::refuse(where, {.cause = "this kernel keeps no profile", .hint = "build it with {.checked = true}"});
  }
  std::vector<StageProfile> stages;
  for (const auto& [evaluations, nanoseconds] : kernel.state.counters) {
    stages.push_back({.name = kernel.program->stages[stages.size()],
                      .evaluations = evaluations,
                      .seconds = std::chrono::duration<double>(std::chrono::nanoseconds(nanoseconds)).count()});
  }
  return stages;
}

}  // namespace taut
