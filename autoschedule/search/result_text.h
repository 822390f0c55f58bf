// Results of tuning as text, which is the same in the cache folder and in an exported file.
#pragma once

#include <taut/trace.h>

#include <string>
#include <string_view>
#include <vector>

namespace taut::detail {

struct TunedResult {
  std::string key;
  int64_t per_mille;  // Its time, where that of the automatic schedule is 1000.
  Trace trace;        // It starts with the user's own directives.
};

std::string text_of_results(const std::vector<TunedResult>& results);
// Damaged text, and that of a later version, is an Error that quotes `path`.
std::vector<TunedResult> results_in_text(std::string_view text, const std::string& path, Location where);

}  // namespace taut::detail
