// A hint leads somewhere: a user who does as it says gets a schedule that lowers, and not a second refusal.
#include <filesystem>
#include <iomanip>
#include <regex>
#include <set>

#include "runtime/exhaustive.h"
#include "schedule/primitive.h"
#include "tests/schedule/hint_cases.h"
#include "tests/support/files.h"

namespace taut::test {
namespace {

std::vector<HintCase> all_hint_cases() {
  std::vector<HintCase> cases = hints_on_loops();
  std::ranges::copy(hints_on_places_and_storage(), std::back_inserter(cases));
  std::ranges::copy(hints_on_accelerators(), std::back_inserter(cases));
  std::ranges::copy(hints_on_gpus(), std::back_inserter(cases));
  return cases;
}

std::optional<Error> refusal_of(const HintCase& hint_case, bool follow) try {
  HintGraph graph;
  hint_case.direct(graph, follow);
  lower(graph.s, graph.arguments, {.device = hint_case.device});
  return std::nullopt;
} catch (const Error& error) {
  return error;
}

using Hint = ::testing::TestWithParam<HintCase>;

TEST_P(Hint, LeadsToALegalSchedule) {
  EXPECT_EQ(refusal_of(GetParam(), false).value_or(Error("nothing is refused")).hint(), GetParam().hint);
  if (const std::optional<Error> second = refusal_of(GetParam(), true)) ADD_FAILURE() << second->what();
}

INSTANTIATE_TEST_SUITE_P(Every, Hint, ::testing::ValuesIn(all_hint_cases()), ::testing::PrintToStringParamName());

// The string literals of each paragraph of the source that refuses something or makes a hint.
std::vector<std::string> texts_of_refusals(const std::filesystem::path& source) {
  std::vector<std::string> texts;
  std::istringstream lines(contents_of(source) + "\n");
  std::string paragraph;
  for (std::string line; std::getline(lines, line);) {
    paragraph += line.substr(0, line.find("//"));
    if (!line.empty()) continue;
    static const std::regex of_a_refusal("refuse|hint =|hint_");
    const bool refuses = std::regex_search(paragraph, of_a_refusal);
    std::istringstream code(refuses && !paragraph.starts_with('#') ? paragraph : "");
    for (std::string before, text; std::getline(code, before, '"') && !code.eof();) {
      code.unget() >> std::quoted(text);
      texts.push_back(text);
    }
    paragraph.clear();
  }
  return texts;
}

// By the primitive's own name or by a verb for it, as in "compute it at root". A single word is no sentence.
bool names_a_directive(const std::string& text) {
  std::set<std::string, std::less<>> words{"attach", "compute", "inline", "root", "store", "stream"};
  for (const detail::Primitive primitive : detail::enumerators<detail::Primitive>(detail::primitive_traits)) {
    words.emplace(detail::primitive_traits(primitive).name);
  }
  static const std::regex word("[a-z_]+");
  const auto is_one = [&](const std::smatch& found) { return words.contains(found.str()); };
  return occurrences(text, " ") > 0 &&
         std::any_of(std::sregex_iterator(text.begin(), text.end(), word), std::sregex_iterator(), is_one);
}

// Whether the message has all that the format has between its fields.
bool comes_from(const std::string& message, const std::string& format) {
  static const std::regex field(R"(\{+\d*\}+)");
  return std::all_of(std::sregex_token_iterator(format.begin(), format.end(), field, -1), std::sregex_token_iterator(),
                     [&](const std::string& part) { return message.find(part) != std::string::npos; });
}

bool has_a_case(const std::string& format, const std::vector<std::string>& messages) {
  return std::ranges::any_of(messages, [&](const std::string& message) { return comes_from(message, format); });
}

TEST(Hints, EachThatNamesADirectiveHasACase) {
  const std::vector<HintCase> cases = all_hint_cases();
  std::vector<std::string> messages;  // The search finds causes as well as hints.
  for (const HintCase& one : cases) {
    messages.insert(messages.end(), {one.hint, refusal_of(one, false).value_or(Error("")).cause()});
  }
  size_t found = 0;
  for (const char* folder : {"schedule", "bound", "lower", "autoschedule"}) {
    const std::filesystem::path root = std::filesystem::path(SOURCE_FOLDER) / folder;
    for (const auto& source : std::filesystem::recursive_directory_iterator(root)) {
      if (source.is_directory()) continue;
      for (const std::string& text : texts_of_refusals(source)) {
        if (!names_a_directive(text)) continue;
        ++found;
        EXPECT_TRUE(has_a_case(text, messages))
            << source << " says \"" << text << "\". Add a HintCase that is refused so, and that follows the hint.";
      }
    }
  }
  EXPECT_GT(found, cases.size() / 2) << "the search has missed most hints";
}

}  // namespace
}  // namespace taut::test
