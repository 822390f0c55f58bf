// Why a stage holds what it does, in words.
#pragma once

#include <string>
#include <vector>

#include "bound/plan.h"
#include "explain/sizes.h"

namespace taut::detail {

// For all the realizations of one stage. A line that several of them share comes once.
std::vector<std::string> reasons_for(const std::vector<const Realization*>& realizations, const Sizes& sizes);

}  // namespace taut::detail
