//   taut tuning 1
//   result 5c1f...e2 874 9b03...7a    the key, the time per mille, and a checksum of the two
//   {"format": "taut trace", ...      a trace, which has a checksum of its own
//   end 1                             the number of results, so that a file cut short is known
//
// Only words count, so an editor that changes line ends or adds a byte order mark does no harm.
#include "autoschedule/search/result_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "codegen/cpu/object_cache.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

constexpr int64_t tuning_version = 1;

std::string checksum_of_result(const TunedResult& result) {
  return hash_text(fmt::format("{} {}", result.key, result.per_mille));
}

}  // namespace

std::string text_of_results(const std::vector<TunedResult>& results) {
  std::string text = fmt::format("taut tuning {}\n", tuning_version);
  for (const TunedResult& result : results) {
    text += fmt::format("result {} {} {}\n{}\n", result.key, result.per_mille, checksum_of_result(result),
                        result.trace.to_text());
  }
  return text + fmt::format("end {}\n", results.size());
}

std::vector<TunedResult> results_in_text(std::string_view text, const std::string& path, Location where) {
  const auto fail = [&](const std::string& fault, const std::string& hint = "export it again") {
    refuse(where, {.cause = fmt::format("{} {}", path, fault), .hint = hint});
  };
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.substr(0, 2).find('\0') != text.npos) {
    fail("is in UTF-16 or UTF-32", "save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string lines(text);
  std::ranges::replace(lines, '\r', '\n');
  std::istringstream in(lines);

  std::string word, format;
  int64_t version = 0;
  if (!(in >> word >> format >> version) || word != "taut" || format != "tuning") {
    fail("is not a file of Taut's tuning results", "give one that export_tuning or taut tune --export has written");
  }
  if (version != tuning_version) {
    fail(fmt::format("has version {}, and this Taut reads version {}", version, tuning_version), "tune again");
  }
  std::vector<TunedResult> results;
  while (in >> word && word == "result") {
    TunedResult& result = results.emplace_back();
    std::string checksum, trace;
    if (!(in >> result.key >> result.per_mille >> checksum) || checksum != checksum_of_result(result)) {
      fail(fmt::format("is damaged: the first line of result {} is wrong", results.size()));
    }
    // No line of a trace starts with a letter.
    for (std::string line; in >> std::ws && std::isalpha(in.peek()) == 0 && std::getline(in, line);) trace += line;
    try {
      result.trace = Trace::from_text(trace, where);
    } catch (const Error& error) {
      fail(fmt::format("cannot be read, in result {}: {}", results.size(), error.cause()));
    }
  }
  size_t count = 0;
  if (word != "end" || !(in >> count) || count != results.size()) fail("is damaged, or cut short");
  if (in >> word) fail("goes on after its end", "import each file by itself");
  return results;
}

}  // namespace taut::detail
