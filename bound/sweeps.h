// Recognises the commonest reads by their form, so that no time goes into looking for slots that they cannot use.
#pragma once

#include "bound/layouts.h"

namespace taut::detail {

// Whether the reads plainly leave no gaps along an axis, in one iteration of the `outer` loops. False means "not
// known".
bool sweep_an_interval(Accesses accesses, int axis, size_t outer);

// The same along all axes together, so that the reads fill a box.
bool sweep_a_box(Accesses accesses, size_t outer);

}  // namespace taut::detail
