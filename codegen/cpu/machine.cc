// From the name that a user gives, such as "haswell", "aarch64-linux-gnu" or "" for this CPU, to what LLVM knows of it.
// Lowering gets that as a Target, and the back end as a TargetMachine.
#include "codegen/cpu/machine.h"

#include <fmt/format.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <taut/target.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <vector>

#include "runtime/cpu.h"
#include "runtime/refuse.h"
#include "runtime/run_compiler.h"

namespace taut::detail {
namespace {

using FeatureSet = std::set<std::string_view>;

struct Cpu {
  llvm::Triple triple;
  std::string name;
  std::string feature_changes = {};  // Where it differs from others of its name, as in "+avx,-fma".

  // In the form that LLVM's functions take.
#if LLVM_VERSION_MAJOR >= 22
  const llvm::Triple& llvm_triple() const { return triple; }
#else
  const std::string& llvm_triple() const { return triple.str(); }
#endif

  const llvm::Target& backend() const {
    std::string error;
    const llvm::Target* found = llvm::TargetRegistry::lookupTarget(llvm_triple(), error);
    if (found == nullptr) internal_error(error);
    return *found;
  }

  std::unique_ptr<const llvm::MCSubtargetInfo> describe() const {
    return std::unique_ptr<const llvm::MCSubtargetInfo>(
        backend().createMCSubtargetInfo(llvm_triple(), name, feature_changes));
  }

  FeatureSet features() const {
    const auto description = describe();
    FeatureSet names;
    for (const llvm::SubtargetFeatureKV& feature : description->getAllProcessorFeatures()) {
      if (description->hasFeature(feature.Value)) names.insert(feature.Key);
    }
    return names;
  }
};

Cpu oldest_cpu(const llvm::Triple& triple) { return {.triple = triple, .name = triple.isX86() ? "x86-64" : "generic"}; }

// The first call also sets LLVM up.
const Cpu& host() {
  static const Cpu only = [] {
    for (const auto initialize :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter,
          LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC,
          LLVMInitializeAArch64AsmPrinter, LLVMInitializeNVPTXTargetInfo, LLVMInitializeNVPTXTarget,
          LLVMInitializeNVPTXTargetMC, LLVMInitializeNVPTXAsmPrinter}) {
      initialize();
    }
    llvm::SubtargetFeatures list;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) list.AddFeature(feature.first(), feature.second);
    return Cpu{llvm::Triple(llvm::sys::getProcessTriple()), llvm::sys::getHostCPUName().str(), list.getString()};
  }();
  return only;
}

// Most of LLVM's features are tuning hints, or instructions that no kernel uses and that virtual machines may hide.
bool may_be_used_by_kernels(std::string_view feature) {
  constexpr auto families =
      std::to_array<std::string_view>({"avx",  "bmi",  "f16c",    "fma",      "gfni", "lzcnt", "movbe", "popcnt",
                                       "sse3", "sse4", "ssse3",   "tbm",      "xop",                              // x86
                                       "bf16", "cssc", "dotprod", "fullfp16", "i8mm", "mops",  "sme",   "sve"});  // Arm
  return std::ranges::any_of(families, [&](std::string_view family) { return feature.starts_with(family); });
}

std::string hint_to_use_this_cpu() {
  return fmt::format("leave BuildOptions::cpu empty to compile for this CPU, which is {}", host().name);
}

bool is_supported(const llvm::Triple& triple) {
  const bool has_short_pointers = triple.isX32() || triple.getEnvironment() == llvm::Triple::GNUILP32;
  return (triple.getArch() == llvm::Triple::x86_64 || triple.getArch() == llvm::Triple::aarch64) &&
         triple.isOSLinux() && triple.isOSBinFormatELF() && !has_short_pointers;
}

bool names_this_cpu(std::string_view name) { return name.empty() || name == "native"; }

// Tries the name as a CPU of this architecture, then as one of the other, and then as a triple.
Cpu find_cpu(const std::string& name, Location where) {
  if (names_this_cpu(name)) return host();
  const llvm::Triple other(host().triple.isX86() ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu");
  for (const llvm::Triple& triple : {host().triple, other}) {
    if (!oldest_cpu(triple).describe()->isCPUStringValid(name)) continue;
    const Cpu cpu{.triple = triple, .name = name};
    if (triple.isAArch64() || cpu.features().contains("64bit")) return cpu;
  }
  if (const llvm::Triple triple(llvm::Triple::normalize(name)); is_supported(triple)) return oldest_cpu(triple);
  refuse(where,
         {.cause = fmt::format("\"{}\" names neither a 64-bit x86 or Arm CPU nor a Linux triple of one", name),
          .state = fmt::format("this CPU, the default, is {}", host().name),
          .hint = "give the likes of haswell, cortex-a72 or aarch64-linux-gnu; `llc -mcpu=help` lists the names"});
}

Caches caches_of_host() {
  const auto ask = [](int name, int64_t typical) { return sysconf(name) > 0 ? int64_t{sysconf(name)} : typical; };
  const Caches typical;
  return {.line_bytes = ask(_SC_LEVEL1_DCACHE_LINESIZE, typical.line_bytes),
          .l1_bytes = ask(_SC_LEVEL1_DCACHE_SIZE, typical.l1_bytes),
          .l2_bytes = ask(_SC_LEVEL2_CACHE_SIZE, typical.l2_bytes),
          .l3_bytes = ask(_SC_LEVEL3_CACHE_SIZE, typical.l3_bytes)};
}

Target target_of(const std::string& name, Location where) {
  const Cpu cpu = find_cpu(name, where);
  Target target{.cpu = name, .caches = names_this_cpu(name) ? caches_of_host() : Caches()};
  const FeatureSet has = cpu.features();
  if (cpu.triple.isAArch64()) {
    target.vector_registers = 32;
    target.instructions.dot_8bit = has.contains("dotprod");
    target.instructions.dot_bf16 = has.contains("bf16");
    target.instructions.fma = true;
    return target;
  }
  target.instructions.fma = has.contains("fma");
  target.instructions.dot_8bit = has.contains("avxvnni") || (has.contains("avx512vnni") && has.contains("avx512vl"));
  target.instructions.dot_16bit = true;
  target.instructions.dot_bf16 = has.contains("avx512bf16") && has.contains("avx512vl");
  if (has.contains("avx")) target.instructions.narrowest_masked_element = has.contains("avx512bw") ? 1 : 4;
  if (has.contains("avx2")) {
    target.vector_bytes = 32;
    target.instructions.gather = has.contains("fast-gather");
  }
  if (has.contains("avx512f")) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.instructions.gather = true;
  }
  return target;
}

Machine machine_for(const Cpu& cpu) {
  llvm::TargetOptions options;
  options.UseInitArray = true;
  return Machine(cpu.backend().createTargetMachine(cpu.llvm_triple(), cpu.name, cpu.feature_changes, options,
                                                   llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

}  // namespace

void require_runnable(const std::string& name, Location where) {
  if (names_this_cpu(name)) return;
  const Cpu cpu = find_cpu(name, where);
  const auto refuse_cpu = [&](const std::string& state) {
    refuse(where, {.cause = fmt::format("code for {} cannot run on this CPU", name),
                   .state = state,
                   .hint = hint_to_use_this_cpu() + ", or use export_kernel"});
  };
  if (cpu.triple.getArch() != host().triple.getArch()) refuse_cpu("it is of another architecture");
  const FeatureSet present = host().features();
  std::vector<std::string_view> missing;
  std::ranges::copy_if(cpu.features(), std::back_inserter(missing), [&](std::string_view feature) {
    return may_be_used_by_kernels(feature) && !present.contains(feature);
  });
  if (!missing.empty()) refuse_cpu(fmt::format("it lacks {}", fmt::join(missing, ", ")));
}

Machine find_machine(const std::string& name, Location where) { return machine_for(find_cpu(name, where)); }

// The driver compiles PTX for any later GPU too.
Machine find_gpu_machine(int architecture) {
  constexpr int newest_known_to_llvm = 90;
  host();
  return machine_for({llvm::Triple("nvptx64-nvidia-cuda"),
                      fmt::format("sm_{}", std::min(architecture, newest_known_to_llvm)), "+ptx80"});
}

PortableMachine find_portable_machine(const std::string& name, Location where) {
  const Cpu cpu = find_cpu(name, where);
  const FeatureSet has = cpu.features();
  PortableMachine machine{machine_for(oldest_cpu(cpu.triple)), cpu.name,
                          cpu.triple.getArchTypeName(cpu.triple.getArch()).str(),
                          cpu.triple.getArch() == host().triple.getArch()};
  for (const std::string_view feature : checked_features) {
    if (has.contains(feature)) machine.extensions.push_back(feature);
  }
  return machine;
}

}  // namespace taut::detail

taut::Target taut::find_target(std::string_view cpu, Location where) {
  return detail::run_compiler(where, [&] {
    if (!cpu.empty()) return detail::target_of(std::string(cpu), where);
    static const Target& this_cpu = *new Target(detail::target_of("", where));  // It is asked for in every build.
    return this_cpu;
  });
}
