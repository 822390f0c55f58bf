// Builds one run that serves some accesses, in the smallest layout.
#pragma once

#include <optional>
#include <vector>

#include "bound/layouts.h"
#include "bound/runs.h"

namespace taut::detail {

// A run that a region may take. It has no guards yet.
struct RunCandidate {
  Run run;
  bool is_box = true;
  bool is_searched = false;  // Its indices may be slow to work out, so it loses a tie.

  // The number of its points.
  Expr size() const;
};

class RunBuilder {
 public:
  explicit RunBuilder(const RunRequest& request);

  // An interval for each axis.
  std::vector<Dim> box_of(Accesses accesses) const;
  // Each group of axes takes slots if they are smaller than its part of the box.
  RunCandidate build(Accesses accesses, const std::vector<Dim>& box);
  RunCandidate build(Accesses accesses) { return build(accesses, box_of(accesses)); }

 private:
  using MakeLayout = std::optional<Layout> (Layouts::*)(const Access&, const std::vector<int>&);

  std::vector<std::vector<int>> groups_of_axes(Accesses accesses) const;
  bool is_dense(Accesses accesses, const std::vector<int>& axes) const;
  RunCandidate smallest_for_group(Accesses accesses, const std::vector<int>& axes, const std::vector<Dim>& box);
  std::optional<Layout> shared_layout(Accesses accesses, const std::vector<int>& axes, MakeLayout make_layout);
  RunCandidate as_slots(Accesses accesses, const std::vector<int>& axes, const Layout& layout,
                        std::vector<Dim> dims) const;
  int axis_that_runs_over(const Expr& coordinate, const std::vector<Expr>& indices, const std::vector<int>& axes) const;
  bool shrinks_pinned_loop(const Run& slots, const std::vector<int>& axes, const std::vector<Dim>& box) const;

  const RunRequest& request_;
  const std::vector<Expr>& shape_;
  Layouts layouts_;
};

}  // namespace taut::detail
