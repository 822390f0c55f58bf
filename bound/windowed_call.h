// What an extern stage on windows reads.
#pragma once

#include "bound/plan.h"

namespace taut::detail {

// Adds the nest of such a stage, whose region is a box. Its loops run over the window of its outputs, and it has one
// Access for each input, whose last loops run over the window of that. Lowering makes a call of them, and no loops.
void add_windowed_call(Realization& realization);

}  // namespace taut::detail
