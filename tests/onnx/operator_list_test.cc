// The manual's list of operators is made here. With TAUT_REWRITE_DOCS set, the test writes it into the page.
#include <cstdlib>
#include <fstream>

#include "onnx/operators.h"
#include "tests/onnx/models.h"

namespace taut::test {
namespace {

std::string list_of_operators() {
  constexpr size_t width = 120;
  std::map<std::string, std::vector<std::string>> domains;
  for (const auto& [name, converter] : importer::standard_operators()) {
    const size_t dot = name.rfind('.');
    domains[dot == std::string::npos ? "ai.onnx" : name.substr(0, dot)].push_back(name.substr(dot + 1));
  }
  std::string text;
  for (const auto& [domain, names] : domains) {
    std::string line = "`" + domain + "`:";
    for (const std::string& name : names) {
      if (line.size() + name.size() >= width) text += std::exchange(line, "") + "\n";
      line += (line.empty() ? "" : " ") + name;
    }
    text += line + "\n\n";
  }
  return text;
}

TEST(OperatorList, TheManualHasEveryBuiltInOperator) {
  const std::string start = "<!-- Made by tests/onnx/operator_list_test.cc -->\n\n", end = "<!-- End of the list -->";
  std::string page = contents_of(ONNX_MANUAL);
  ASSERT_NE(page.find(start), std::string::npos);
  const size_t first = page.find(start) + start.size(), length = page.find(end) - first;
  if (std::getenv("TAUT_REWRITE_DOCS") != nullptr) {
    std::ofstream(ONNX_MANUAL) << page.replace(first, length, list_of_operators());
    return;
  }
  EXPECT_EQ(page.substr(first, length), list_of_operators()) << "run this test with TAUT_REWRITE_DOCS=1";
}

}  // namespace
}  // namespace taut::test
