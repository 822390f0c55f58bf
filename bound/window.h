// Sliding windows: what a stage may skip when it is stored outside some of the loops in which it is computed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

struct Window {
  std::vector<Reuse> reuses;  // Outermost loop first. With none, the window does not slide.
  std::vector<Dim> stored;    // What the buffer must hold, as `lay_out` takes it.
  std::string note;           // How it slides, or why it does not.
};

// For one run of a realization. It only ever takes points away from those that the run computes.
Window slide_window(const Run& run, const Realization& realization);

// The dims round all the points that the run has in the iterations from one loop inwards. None if they have no bound.
std::optional<std::vector<Dim>> hull_of_iterations(const Run& run, const Realization& realization, size_t first_loop);

}  // namespace taut::detail
