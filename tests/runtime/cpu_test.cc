// What the runtime says of this CPU, against what Linux says.
#include "runtime/cpu.h"

#include <map>

#include "tests/support/files.h"

namespace taut::test {
namespace {

TEST(Cpu, HasTheFeaturesThatLinuxLists) {
  const std::map<std::string_view, std::string> linux_names{{"sse3", "pni"},
                                                            {"sse4.1", "sse4_1"},
                                                            {"sse4.2", "sse4_2"},
                                                            {"bmi", "bmi1"},
                                                            {"lzcnt", "abm"},
                                                            {"avxvnni", "avx_vnni"},
                                                            {"avx512vbmi2", "avx512_vbmi2"},
                                                            {"avx512vnni", "avx512_vnni"},
                                                            {"avx512fp16", "avx512_fp16"},
                                                            {"avx512bf16", "avx512_bf16"},
                                                            {"fullfp16", "asimdhp"},
                                                            {"dotprod", "asimddp"}};
  std::string listed = contents_of("/proc/cpuinfo");
  std::ranges::replace(listed, '\n', ' ');
  for (const std::string_view feature : detail::checked_features) {
    const std::string name = linux_names.contains(feature) ? linux_names.at(feature) : std::string(feature);
    EXPECT_EQ(detail::cpu_has(feature), listed.find(" " + name + " ") != std::string::npos) << feature;
  }
  EXPECT_FALSE(detail::cpu_has("no such feature"));
}

}  // namespace
}  // namespace taut::test
