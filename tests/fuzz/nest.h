// Where the stages of a random program stand so far, so that the next directive can suit them.
#pragma once

#include <optional>
#include <vector>

#include "schedule/stage_data.h"
#include "tests/fuzz/program.h"

namespace taut::fuzz {

// An upper estimate of a loop's extent, if that is a constant.
std::optional<int64_t> extent_of(const detail::StageData& stage, const Axis& loop);

// The first `depth` loops of a stage. With no stage, the root.
struct Site {
  Tensor stage = {};
  size_t depth = 0;

  bool operator==(const Site& other) const { return stage.same_as(other.stage) && depth == other.depth; }
};

// A view of the program's schedule, which need not be legal.
class Nest {
 public:
  explicit Nest(const RandomProgram& program) : program_(program) {}

  const detail::StageData& data(const Tensor& tensor) const { return program_.schedule->stage_of(tensor); }
  const detail::Leaf& loop_at(const Site& site) const { return data(site.stage).leaves[site.depth - 1]; }

  std::vector<Tensor> readers_of(const Tensor& tensor) const;
  // The same, with its own readers in place of each that is inlined.
  std::vector<Tensor> readers_past_inlining(const Tensor& tensor) const;

  // The sites around a stage, outermost first.
  std::vector<Site> sites_around(const Tensor& stage) const { return sites_down_to(site_of(stage)); }
  // The same, and then those of its own loops.
  std::vector<Site> sites_inside(const Tensor& stage) const {
    return sites_down_to({stage, data(stage).leaves.size()});
  }

  // How many of a stage's loops lie around some other stage's computation.
  size_t loops_with_attachments(const Tensor& stage) const;
  // Whether a stage that is computed inside this one has been given a place for its storage.
  bool is_slid_over(const Tensor& stage) const;

 private:
  // Where it is computed.
  Site site_of(const Tensor& stage) const;
  // Ends early where the attachments form a cycle.
  std::vector<Site> sites_down_to(Site site) const;

  const RandomProgram& program_;
};

}  // namespace taut::fuzz
