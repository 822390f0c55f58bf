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
#include <taut/target.h>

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

const Host& host() {
  static const Host only;
  return only;
}

std::string leave_empty() {
  return fmt::format("leave BuildOptions::cpu empty to compile for this CPU, which is {}", host().cpu);
}

FeatureSet features_of_cpu(const std::string& cpu, Location where) {
  const auto actual = host().describe(host().cpu, host().features);
  FeatureSet present = enabled_features(*actual);
  if (cpu.empty()) return present;
  FeatureSet named = actual->isCPUStringValid(cpu) ? enabled_features(*host().describe(cpu, "")) : FeatureSet{};
  if (named.empty() || named.contains("64bit") != present.contains("64bit")) {
    refuse(where, {.cause = fmt::format("\"{}\" is not the name of a 64-bit CPU of this architecture", cpu),
                   .hint = leave_empty() + "; `llc -mcpu=help` lists the names"});
  }
  return named;
}

Features features_of(const FeatureSet& has) {
  if (llvm::Triple(host().triple).isAArch64()) return {.fma = true};
  Features features{.vector_registers = 16,
                    .fma = has.contains("fma"),
                    .streams_need_fence = true,
                    .gather = has.contains("avx512f") || (has.contains("avx2") && has.contains("fast-gather"))};
  if (has.contains("avx")) features.narrowest_masked_element = has.contains("avx512bw") ? 1 : 4;
  if (has.contains("avx2")) features.vector_bytes = 32;
  if (has.contains("avx512f")) {
    features.vector_bytes = 64;
    features.vector_registers = 32;
  }
  return features;
}

}  // namespace

void require_runnable(const std::string& cpu, Location where) {
  if (cpu.empty()) return;
  const FeatureSet present = features_of_cpu("", where);
  std::vector<std::string_view> missing;
  std::ranges::copy_if(features_of_cpu(cpu, where), std::back_inserter(missing), [&](std::string_view feature) {
    return shows_in_kernels(feature) && !present.contains(feature);
  });
  if (!missing.empty()) {
    refuse(where, {.cause = fmt::format("code for {} cannot run on this CPU", cpu),
                   .state = fmt::format("it lacks {}", fmt::join(missing, ", ")),
                   .hint = leave_empty()});
  }
}

Machine find_machine(const std::string& cpu, Location where) {
  const FeatureSet has = features_of_cpu(cpu, where);
  const std::shared_ptr<llvm::TargetMachine> machine(host().backend->createTargetMachine(
      host().triple, cpu.empty() ? host().cpu : cpu, cpu.empty() ? host().features : "", {}, llvm::Reloc::PIC_,
      llvm::CodeModel::Small));
  return {.llvm = machine, .features = features_of(has)};
}

}  // namespace taut::detail

taut::Target taut::find_target(std::string_view cpu, Location where) {
  const detail::Features features = detail::features_of(detail::features_of_cpu(std::string(cpu), where));
  return {
      .cpu = std::string(cpu), .vector_bytes = features.vector_bytes, .vector_registers = features.vector_registers};
}
