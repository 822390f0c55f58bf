// A program's units are dealt into batches. Each batch becomes an LLVM module and then an object file, on a thread of
// its own, and the linker joins the objects.
#include "codegen/cpu/jit.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm/Support/ScopedPrinter.h>

#include <map>

#include "codegen/cpu/backend.h"
#include "codegen/cpu/functions.h"
#include "codegen/cpu/linker.h"
#include "codegen/cpu/machine_pool.h"
#include "codegen/cpu/object_cache.h"
#include "codegen/gpu/device_code.h"
#include "codegen/symbols.h"
#include "lower/visit.h"
#include "runtime/call.h"
#include "runtime/run_compiler.h"
#include "runtime/simulator/simulated_call.h"

namespace taut::detail {
namespace {

// A module costs about a millisecond however small it is, so small units share one.
constexpr int64_t least_batch_size = 1'000;

struct Batch {
  std::vector<const Unit*> units = {};
  bool has_host = false;
  int64_t size = 0;
};

// The largest come first, so that the threads finish together. The batches do not depend on the number of threads.
std::vector<Batch> batches_of(const LoopProgram& program) {
  std::vector<Batch> batches{{.has_host = true, .size = program.host.size}};
  for (const auto& unit : program.units) {
    if (unit->launch || batches.back().size >= least_batch_size) batches.emplace_back();
    batches.back().units.push_back(unit.get());
    batches.back().size += unit->size;
  }
  std::ranges::stable_sort(batches, std::greater(), &Batch::size);
  return batches;
}

std::string compile_batch(const Batch& batch, const LoopProgram& program, const std::optional<ObjectCache>& cache,
                          Location where, std::unordered_map<const Unit*, std::string> ptx = {}) {
  if (!batch.units.empty() && batch.units[0]->launch) return device_code_of(*batch.units[0], program, cache);
  Translation translation(borrow_machine(program.target.cpu, where));
  ModuleState module{.module = translation.module(), .target = program.target, .ptx = std::move(ptx)};
  for (const Unit* unit : batch.units) emit_unit(module, *unit);
  if (batch.has_host) emit_host(module, program);
  stop_if_interrupted();
  const std::string source = cache ? translation.source() : "";
  if (std::optional<std::string> kept = cache ? cache->find(source) : std::nullopt) return std::move(*kept);
  translation.optimize();
  stop_if_interrupted();
  std::string object = translation.object();
  if (cache) cache->keep(source, object);
  return object;
}

void* find_extern_function(const std::string& name, Location where) {
  void* address = name.find('\0') == std::string::npos ? dlsym(RTLD_DEFAULT, name.c_str()) : nullptr;
  if (address == nullptr) {
    refuse(where, {.cause = fmt::format("call_extern names \"{}\", and this process has no such function", name),
                   .hint = "define it as extern \"C\", not static or hidden, and link with -rdynamic"});
  }
  return address;
}

SymbolTable imports_of(const LoopProgram& program, Location where) {
  SymbolTable imports;
  for (const auto& [name, address] : runtime_functions()) imports.emplace(name, address);
  if (program.target.device == Device::simulated) {
    for (const auto& [name, address] : simulator_functions()) imports.emplace(name, address);
  }
  if (!effects_of(program.body).calls_functions) return imports;
  for (const Expr& call : find_all(all_expressions(program.body), Op::call)) {
    imports.emplace(std::string(extern_prefix) + call->symbol->name, find_extern_function(call->symbol->name, where));
  }
  return imports;
}

// The whole program as one module, which is easier to read than its batches.
std::unique_ptr<Translation> whole_translation(const LoopProgram& program) {
  require_memory_to_compile(program.size(), {});
  if (program.target.device != Device::cpu) return gpu_translation_of(program);
  auto translation = std::make_unique<Translation>(borrow_machine(program.target.cpu, {}));
  ModuleState module{translation->module(), program.target};
  emit_program(module, program);
  translation->optimize();
  return translation;
}

}  // namespace

std::vector<std::string> compile_objects(const LoopProgram& program, int max_threads, Location where) {
  require_runnable(program.target.cpu, where);
  const std::vector<Batch> batches = batches_of(program);

  int threads = std::min(max_threads, static_cast<int>(batches.size()));
  while (threads > 1 && !has_memory_to_compile(batches[0].size, threads)) threads /= 2;
  require_memory_to_compile(batches[0].size, where);

  const BuildOptions& options = program.source.options;
  const std::optional<ObjectCache> cache = options.cached ? ObjectCache::open() : std::nullopt;

  std::vector<std::string> objects(batches.size());
  const bool is_for_cuda = program.target.device == Device::cuda;
  run_compiler_tasks(batches.size(), threads, [&](size_t k) {
    if (!batches[k].has_host || !is_for_cuda) objects[k] = compile_batch(batches[k], program, cache, where);
  });
  if (!is_for_cuda) return objects;

  // The host plan holds the PTX as text.
  std::unordered_map<const Unit*, std::string> ptx;
  for (size_t k = 0; k < batches.size(); ++k) {
    if (!batches[k].has_host) ptx[batches[k].units[0]] = std::move(objects[k]);
  }
  return {compile_batch({.has_host = true}, program, cache, where, std::move(ptx))};
}

std::shared_ptr<void> link_in_process(const LoopProgram& program, const std::vector<std::string>& objects,
                                      Location where) {
  return link_objects(objects, imports_of(program, where), entry_symbol,
                      program.source.options.profiled && program.target.device == Device::cpu && !program.is_trial);
}

std::string llvm_ir_of(const LoopProgram& program) { return llvm::to_string(whole_translation(program)->module()); }

std::string assembly_of(const LoopProgram& program) { return whole_translation(program)->assembly(); }

}  // namespace taut::detail
