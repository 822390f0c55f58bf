// Traces each extent of a region back to the reads and the loops that made it so large:
//
//   - a box of 10, from a tensor of 22
//   - read 1 is P(i_outer * 8 + i_inner + tap) in C
//   - axis 0 holds 10 of 22, for read 1 over i_inner < 8, tap < 3
#include "explain/reasons.h"

#include <fmt/ranges.h>

#include <cmath>

#include "explain/explain.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

std::string text_of(const Expr& e) { return fmt::format("{}", e); }

std::string describe(const Access& access) {
  std::vector<std::string> indices;
  for (const Expr& index : indices_of(access.read)) indices.push_back(text_of(index));
  return fmt::format("{} in {}", element_text(tensor_of(access.read).name(), indices),
                     access.level.nest->realization->stage->name());
}

// The reads whose position along an axis takes room, and the loops that move them.
struct Causes {
  std::vector<size_t> reads;  // Counted from 1.
  std::vector<std::string> loops;
  bool is_interval = true;  // The axis holds one interval of the tensor, and not slots.
  bool uses_data = false;
};

Causes causes_of(const Realization& realization, int axis, const std::vector<std::string>& reads) {
  const size_t outer = realization.around.loops.size();
  Causes causes;
  for (const Run& run : realization.region.runs) {
    for (size_t d = 0; d < run.dims.size(); ++d) {
      if (run.dims[d].axis != axis) continue;
      causes.is_interval &= run.indices[axis].same_as(run.dims[d].coordinate) && realization.region.runs.size() == 1;
      for (const auto& [access, coordinates] : run.uses) {
        add_once<size_t>(causes.reads, std::ranges::find(reads, describe(*access)) - reads.begin() + 1);
        causes.uses_data |= coordinates[d]->has_data;
        for (const Loop& loop : std::span(access->context.loops).subspan(outer)) {
          if (!uses(coordinates[d], loop.variable)) continue;
          add_once(causes.loops, fmt::format("{} < {}", loop.variable, loop.extent));
        }
      }
    }
  }
  return causes;
}

std::string reason_for(int axis, int64_t extent, int64_t whole, const Causes& causes) {
  std::string text = causes.is_interval
                         ? fmt::format("axis {} holds {} of {}", axis, with_commas(extent), with_commas(whole))
                         : fmt::format("axis {} holds {} slots", axis, with_commas(extent));
  text += fmt::format(", for {} {}", causes.reads.size() == 1 ? "read" : "reads", fmt::join(causes.reads, ", "));
  if (!causes.loops.empty()) text += fmt::format(" over {}", fmt::join(causes.loops, ", "));
  return causes.uses_data ? text + ", at an index from data" : text;
}

std::vector<std::string> reasons_for_one(const Realization& realization, const Sizes& sizes) {
  const RegionData& region = realization.region;
  const std::vector<int64_t> extents = sizes.values_of(region.extents);
  const std::vector<int64_t> shape = sizes.values_of(realization.stage->definition->shape);
  std::vector<std::string> reasons;
  if (region.runs.empty()) return {"nothing reads it, so it is not computed"};
  if (realization.stage->is_output) return {"an output, held whole: " + extents_text(shape)};

  reasons.push_back(fmt::format("{} {}, from a tensor of {}", region.is_box ? "a box of" : "slots,",
                                extents_text(extents), extents_text(shape)));
  std::vector<std::string> reads;
  for (const Run& run : region.runs) {
    for (const Run::Use& use : run.uses) add_once(reads, describe(*use.access));
  }
  for (size_t r = 0; r < reads.size(); ++r) reasons.push_back(fmt::format("read {} is {}", r + 1, reads[r]));
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    const Causes causes = causes_of(realization, axis, reads);
    if (extents[axis] == 1 || causes.reads.empty()) continue;
    reasons.push_back(reason_for(axis, extents[axis], shape[axis], causes));
  }

  if (realization.stage->computed_into) return reasons;
  const auto& ring = realization.stage->storage.ring;
  double places = ring ? static_cast<double>(ring->value) : 1;
  for (const int64_t extent : extents) places *= static_cast<double>(extent);
  if (const int64_t elements = sizes.value_of(region.elements); static_cast<double>(elements) > places) {
    reasons.push_back(fmt::format("padding adds {}", with_commas(elements - std::llround(places))));
  }
  return reasons;
}

}  // namespace

std::vector<std::string> reasons_for(const std::vector<const Realization*>& realizations, const Sizes& sizes) {
  std::vector<std::string> reasons;
  for (const Realization* realization : realizations) {
    for (const std::string& reason : reasons_for_one(*realization, sizes)) add_once(reasons, reason);
  }
  // One realization may slide where another does not, so a note that they do not all have says whose it is.
  for (size_t k = 0; k < realizations.size(); ++k) {
    for (const std::string& note : realizations[k]->region.notes) {
      const auto has_it = [&](const Realization* other) { return std::ranges::count(other->region.notes, note) > 0; };
      const bool is_shared = std::ranges::all_of(realizations, has_it);
      add_once(reasons, is_shared ? note : fmt::format("in copy {} of {}: {}", k + 1, realizations.size(), note));
    }
  }
  return reasons;
}

}  // namespace taut::detail
