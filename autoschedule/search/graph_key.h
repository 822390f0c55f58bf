// What a tuned schedule is kept under, and what makes two units of a model equal.
#pragma once

#include <taut/schedule.h>

#include <string>

namespace taut::detail {

// Of the definitions and the directives so far. Names, places and the values of constant tensors do not count.
std::string key_of_schedule(const Schedule& schedule);

}  // namespace taut::detail
