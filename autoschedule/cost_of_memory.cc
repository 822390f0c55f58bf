// What a nest moves between the caches. For B(i, j) = A(j, i) of 512 x 512 floats, with j innermost:
//
//   loop    region of A             lines    room that they take
//   j       512 pieces of 4 bytes   512      1 MiB, since rows 2 KiB apart share few sets
//   i       one piece of 1 MiB      16,384   1 MiB
//
// Not even the inner region fits, so each of the 512 runs of that loop moves its 512 lines again.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "autoschedule/cost_model.h"

namespace taut::detail {
namespace {

// Addresses this far apart fall in the same set.
constexpr int64_t way_bytes = 4096;
// A large CPU reports the sum of several, of which a core can use one.
constexpr int64_t most_l3_bytes = int64_t{32} << 20;
// The hardware follows this many streams through one tensor, and fetches their lines ahead.
constexpr double most_followed_pieces = 16;
// A line that is written must be read first, and fewer such misses overlap.
constexpr double price_of_writing = 1.5, price_of_starting_to_write = 2.5;

struct Cache {
  double bytes;
  double cycles_to_fill, cycles_to_start;  // For each line, and for each piece, whose first line comes unforeseen.
};

std::array<Cache, 3> caches_of(const Target& target) {
  const auto share = [](double part, int64_t bytes) { return part * static_cast<double>(bytes); };
  return {{{share(0.9, target.caches.l1_bytes), 1, 1},
           {share(0.75, target.caches.l2_bytes), 2.5, 6},
           {share(0.6, std::min(target.caches.l3_bytes, most_l3_bytes)), 5, 30}}};
}

// What a stream touches in one run of a loop.
struct Footprint {
  double pieces, lines, room;
};

// One for each level, and a last one for a single element.
std::vector<Footprint> footprints_of(const Stream& stream, const std::vector<Level>& levels, int64_t line_bytes) {
  std::vector<std::pair<int64_t, size_t>> strides;
  for (size_t k = 0; k < levels.size(); ++k) {
    const int64_t stride = std::abs(stream.along[levels[k].axis].over(levels[k].step)) * stream.bytes;
    if (stride != 0 && levels[k].count > 1) strides.emplace_back(stride, k);
  }
  std::ranges::sort(strides);

  const auto line = static_cast<double>(line_bytes);
  std::vector<Footprint> footprints;
  for (size_t first = 0; first <= levels.size(); ++first) {
    double length = static_cast<double>(stream.bytes), pieces = 1;
    double spacing = 0, reach = 0;  // Of the widest row of pieces so far.
    int64_t alignment = way_bytes;
    for (const auto& [bytes, k] : strides) {
      if (k < first) continue;
      const auto stride = static_cast<double>(bytes), count = static_cast<double>(levels[k].count);
      if (pieces == 1 && stride <= std::max(length, line)) {
        length += stride * (count - 1);
        continue;
      }
      // The rows under a sliding window overlap.
      const bool overlaps = stride < reach && std::fmod(stride, spacing) == 0;
      pieces *= overlaps ? 1 + (stride * (count - 1) / reach) : count;
      reach = overlaps ? reach + (stride * (count - 1)) : stride * count;
      if (!overlaps) spacing = stride;
      alignment = std::gcd(alignment, bytes);
    }
    const double each = alignment >= line_bytes ? std::ceil(length / line) : 1 + ((length - 1) / line);
    const double lines = std::min(pieces * each, std::ceil(stream.all_bytes / line));
    const double crowding = pieces > 1 ? std::max(static_cast<double>(alignment) / (each * line), 1.0) : 1;
    footprints.push_back({pieces, lines, lines * line * crowding});
  }
  return footprints;
}

// In the largest region whose pieces the hardware can all follow.
double starts_per_line(const std::vector<Footprint>& footprints) {
  auto followed = footprints.end() - 1;
  while (followed != footprints.begin() && followed[-1].pieces <= most_followed_pieces) --followed;
  return followed->pieces / std::max(followed->lines, 1.0);
}

}  // namespace

double memory_cycles(const Workload& work, const Nesting& nesting, const Target& target) {
  const size_t levels = nesting.levels.size();
  // Further in, the result is in registers.
  const size_t depth_of_result = nesting.depth_of(work.streams[0]);
  std::vector<std::vector<Footprint>> streams;
  std::vector<double> room(levels + 1);
  for (const Stream& stream : work.streams) {
    streams.push_back(footprints_of(stream, nesting.levels, target.caches.line_bytes));
    for (size_t k = 0; k <= (streams.size() == 1 ? depth_of_result : levels); ++k) room[k] += streams.back()[k].room;
  }
  double cycles = 0;
  for (const Cache& cache : caches_of(target)) {
    // The outermost loop that finds in the cache what its last iteration left.
    size_t loop = 0;
    while (loop + 1 < levels && room[loop + 1] > cache.bytes) ++loop;
    for (size_t k = 0; k < streams.size(); ++k) {
      if (room[0] <= cache.bytes && !work.streams[k].is_cold) continue;
      const size_t depth = k == 0 ? std::min(loop, depth_of_result) : loop;
      const double filling = cache.cycles_to_fill * (k == 0 ? price_of_writing : 1);
      const double starting = cache.cycles_to_start * (k == 0 ? price_of_starting_to_write : 1);
      cycles += nesting.runs(depth) * streams[k][depth].lines * (filling + (starting * starts_per_line(streams[k])));
    }
  }
  return cycles;
}

}  // namespace taut::detail
