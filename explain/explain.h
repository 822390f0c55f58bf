// What the text of an explanation and its page share.
#pragma once

#include <taut/explain.h>

#include <string>

#include "explain/loop_interpreter.h"

namespace taut::detail {

Explanation explain(const Plan& plan, const Sizes& sizes, int64_t work_limit);

// "5,376,000"
std::string with_commas(int64_t number);
// "1 x 16 x 40 x 21"
std::string extents_text(const std::vector<int64_t>& extents);
// "P(i + 1, j)"
std::string element_text(const std::string& tensor, const std::vector<std::string>& indices);
// "file.cc:12: P computes 64.0 times what is read: ..."
std::string warning_text(const WorkWarning& warning);
// Sentences that say how far to trust the figures.
std::vector<std::string> caveats_of(const StageExplanation& stage);

}  // namespace taut::detail
