#include "codegen/target.h"

#include <fmt/format.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <vector>

#include "runtime/refuse.h"

namespace taut::detail {
namespace {

using FeatureSet = std::set<std::string_view>;

FeatureSet enabled_features(const llvm::MCSubtargetInfo& cpu) {
  FeatureSet names;
  for (const llvm::SubtargetFeatureKV& feature : cpu.getAllProcessorFeatures()) {
    if (cpu.hasFeature(feature.Value)) names.insert(feature.Key);
  }
  return names;
}

struct Host {
  Host() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    std::string error;
    backend = llvm::TargetRegistry::lookupTarget(triple, error);
    if (backend == nullptr) internal_error(error);
    llvm::SubtargetFeatures list;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) list.AddFeature(feature.first(), feature.second);
    features = list.getString();
  }

  std::unique_ptr<const llvm::MCSubtargetInfo> describe(const std::string& name, const std::string& extras) const {
    return std::unique_ptr<const llvm::MCSubtargetInfo>(backend->createMCSubtargetInfo(triple, name, extras));
  }

#if LLVM_VERSION_MAJOR >= 22
  llvm::Triple triple{llvm::sys::getProcessTriple()};
#else
  std::string triple = llvm::sys::getProcessTriple();
#endif
  std::string cpu = llvm::sys::getHostCPUName().str();
  std::string features;
  const llvm::Target* backend = nullptr;
};

// Most of LLVM's features are tuning hints, or instructions that no kernel uses and that virtual machines may hide.
bool shows_in_kernels(std::string_view feature) {
  constexpr auto families =
      std::to_array<std::string_view>({"avx",  "bmi",  "f16c",    "fma",      "gfni", "lzcnt", "movbe", "popcnt",
                                       "sse3", "sse4", "ssse3",   "tbm",      "xop",                              // x86
                                       "bf16", "cssc", "dotprod", "fullfp16", "i8mm", "mops",  "sme",   "sve"});  // Arm
  return std::ranges::any_of(families, [&](std::string_view family) { return feature.starts_with(family); });
}

void require_runnable(const Host& host, const std::string& cpu, Location where) {
  const std::string hint = fmt::format("leave BuildOptions::cpu empty to compile for this CPU, which is {}", host.cpu);
  const auto actual = host.describe(host.cpu, host.features);
  const FeatureSet present = enabled_features(*actual);
  const FeatureSet wanted = actual->isCPUStringValid(cpu) ? enabled_features(*host.describe(cpu, "")) : FeatureSet{};
  if (wanted.empty() || wanted.contains("64bit") != present.contains("64bit")) {
    refuse(where, {.cause = fmt::format("\"{}\" is not the name of a 64-bit CPU of this architecture", cpu),
                   .hint = hint + "; `llc -mcpu=help` lists the names"});
  }
  std::vector<std::string_view> missing;
  std::ranges::copy_if(wanted, std::back_inserter(missing), [&](std::string_view feature) {
    return shows_in_kernels(feature) && !present.contains(feature);
  });
  if (!missing.empty()) {
    refuse(where, {.cause = fmt::format("code for {} cannot run on this CPU", cpu),
                   .state = fmt::format("it lacks {}", fmt::join(missing, ", ")),
                   .hint = hint});
  }
}

Features features_of(const llvm::TargetMachine& machine) {
  if (machine.getTargetTriple().isAArch64()) return {.fma = true};
  const FeatureSet has = enabled_features(*machine.getMCSubtargetInfo());
  Features features{.fma = has.contains("fma"),
                    .gather = has.contains("avx512f") || (has.contains("avx2") && has.contains("fast-gather"))};
  if (has.contains("avx")) features.narrowest_masked_element = has.contains("avx512bw") ? 1 : 4;
  return features;
}

}  // namespace

Target find_target(const std::string& cpu, Location where) {
  static const Host host;
  if (!cpu.empty()) require_runnable(host, cpu, where);
  const std::shared_ptr<llvm::TargetMachine> machine(
      host.backend->createTargetMachine(host.triple, cpu.empty() ? host.cpu : cpu, cpu.empty() ? host.features : "", {},
                                        llvm::Reloc::PIC_, llvm::CodeModel::Small));
  return {.machine = machine, .features = features_of(*machine)};
}

}  // namespace taut::detail
