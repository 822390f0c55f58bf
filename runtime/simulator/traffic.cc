// A warp runs an instruction for all its threads at once, but the simulator runs one thread after another. So the nth
// times that they each reach an instruction count as one access.
#include "runtime/simulator/traffic.h"

#include <algorithm>
#include <span>

namespace taut::detail {
namespace {

constexpr int64_t sector_bytes = 32, banks = 32, bank_bytes = 4;
constexpr size_t most_runs = 4096;  // Of one instruction between two stops. Later ones are not counted.

// Of the pieces of that size in which some threads' accesses start.
std::vector<uint64_t> distinct_pieces(std::span<const uint64_t> addresses, int64_t piece_bytes) {
  std::vector<uint64_t> pieces;
  for (const uint64_t address : addresses) {
    if (address != 0) pieces.push_back((address - 1) / piece_bytes);
  }
  std::ranges::sort(pieces);
  pieces.erase(std::ranges::unique(pieces).begin(), pieces.end());
  return pieces;
}

// The banks serve 128 bytes in a turn, so wide accesses go by halves or quarters of a warp. Threads that want the same
// word get it together.
int64_t conflicts_in(std::span<const uint64_t> addresses, int64_t bytes) {
  const int64_t width = std::max(bytes, bank_bytes), together = banks * bank_bytes / width;
  int64_t conflicts = 0;
  for (int64_t first = 0; first < warp_threads; first += together) {
    std::array<int64_t, banks> turns{};
    for (const uint64_t piece : distinct_pieces(addresses.subspan(first, together), width)) {
      ++turns.at(piece % together);
    }
    conflicts += std::max<int64_t>(std::ranges::max(turns) - 1, 0);
  }
  return conflicts;
}

}  // namespace

void WarpTraffic::note(int64_t site, int lane, const SimulatedPlace& place, int64_t bytes, bool writes) {
  Site& noted = sites_[site];
  if (noted.runs.empty()) {
    touched_.push_back(site);
    noted = {std::move(noted.runs), {}, bytes, place.is_shared, writes};
  }
  const size_t run = noted.runs_so_far.at(lane)++;
  if (run >= most_runs) return;
  if (run == noted.runs.size()) noted.runs.emplace_back();
  noted.runs[run].at(lane) = place.address + 1;
}

void WarpTraffic::settle() {
  for (const int64_t number : touched_) {
    Site& site = sites_[number];
    for (const Addresses& run : site.runs) {
      if (site.is_shared) {
        ++counts_.shared_accesses;
        counts_.bank_conflicts += conflicts_in(run, site.bytes);
        continue;
      }
      const int64_t wanted = std::ssize(distinct_pieces(run, site.bytes)) * site.bytes;
      (site.writes ? counts_.stored_sectors : counts_.loaded_sectors) += std::ssize(distinct_pieces(run, sector_bytes));
      (site.writes ? counts_.least_stored_sectors : counts_.least_loaded_sectors) +=
          (wanted + sector_bytes - 1) / sector_bytes;
    }
    site.runs.clear();
  }
  touched_.clear();
}

AccessCounts& operator+=(AccessCounts& total, const AccessCounts& more) {
  for (const auto count :
       {&AccessCounts::loaded_sectors, &AccessCounts::least_loaded_sectors, &AccessCounts::stored_sectors,
        &AccessCounts::least_stored_sectors, &AccessCounts::shared_accesses, &AccessCounts::bank_conflicts}) {
    total.*count += more.*count;
  }
  return total;
}

}  // namespace taut::detail
