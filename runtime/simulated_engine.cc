// A copy engine that is as unhelpful as a real one may be. A start only fills the destination with a marker. A wait
// completes every other transfer in flight, newest first, and its own last:
//
//   start 0, start 1, start 2, start 3, wait 0      completes 3, 1, 0
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "runtime/copy_engine.h"
#include "runtime/refuse.h"

namespace taut {
namespace detail {

struct CopySimulation {
  // Bytes of this make a NaN of every float type.
  static constexpr std::byte marker{0xff};

  struct Burst {
    std::span<const std::byte> source;
    std::span<std::byte> destination;
    std::vector<std::byte> contents;  // Of the source, at the start.
  };
  struct Flight {
    std::vector<Burst> bursts;
    bool is_complete = false;
  };

  std::mutex mutex;
  std::vector<Transfer> started;  // By ticket.
  std::map<int64_t, Flight> flights;
  std::map<const std::byte*, std::pair<const std::byte*, int64_t>> reserved;  // Each destination's end and ticket.
  int64_t most_in_flight = 0;

  [[noreturn]] static void fail(const std::string& cause) {
    refuse({}, {.cause = cause, .hint = "wait once for each transfer, and leave both its ends alone until then"});
  }

  static std::vector<Burst> bursts_of(const Transfer& transfer) {
    if (!transfer.source || !transfer.destination || transfer.burst_elements < 1 || transfer.element_bytes < 1) {
      refuse({}, {.cause = "a transfer has a null end, or an empty burst", .hint = "give it something to copy"});
    }
    const auto bytes = static_cast<size_t>(transfer.burst_elements * transfer.element_bytes);
    std::vector<Burst> bursts;
    for_each_repetition(transfer.levels, [&](int64_t from, int64_t to) {
      const std::span source(static_cast<const std::byte*>(transfer.source) + (from * transfer.element_bytes), bytes);
      const std::span destination(static_cast<std::byte*>(transfer.destination) + (to * transfer.element_bytes), bytes);
      bursts.push_back({source, destination, {source.begin(), source.end()}});
    });
    return bursts;
  }

  void check_is_free(std::span<const std::byte> memory, std::string_view verb) const {
    const auto next = reserved.lower_bound(std::to_address(memory.end()));
    if (next == reserved.begin()) return;
    const auto [end, ticket] = std::prev(next)->second;
    if (memory.data() < end) fail(fmt::format("the destination of transfer {} is {} before its wait", ticket, verb));
  }

  int64_t start(const Transfer& transfer) {
    const std::scoped_lock lock(mutex);
    std::vector<Burst> bursts = bursts_of(transfer);
    for (const Burst& burst : bursts) {
      check_is_free(burst.source, "read");
      check_is_free(burst.destination, "written");
    }
    const int64_t ticket = std::ssize(started);
    for (const Burst& burst : bursts) {
      std::ranges::fill(burst.destination, marker);
      reserved[burst.destination.data()] = {std::to_address(burst.destination.end()), ticket};
    }
    started.push_back(transfer);
    flights[ticket].bursts = std::move(bursts);
    most_in_flight = std::max<int64_t>(most_in_flight, std::ssize(flights));
    return ticket;
  }

  // Whether the destination is as the engine left it.
  static bool is_untouched(const Burst& burst, bool is_complete) {
    if (is_complete) return std::ranges::equal(burst.destination, burst.contents);
    return std::ranges::all_of(burst.destination, [](std::byte byte) { return byte == marker; });
  }

  // One whose destination was written is left for its own wait to report.
  static void complete(Flight& flight) {
    const auto is_marked = [](const Burst& burst) { return is_untouched(burst, false); };
    if (flight.is_complete || !std::ranges::all_of(flight.bursts, is_marked)) return;
    for (const Burst& burst : flight.bursts) std::ranges::copy(burst.contents, burst.destination.begin());
    flight.is_complete = true;
  }

  void wait(int64_t ticket) {
    const std::scoped_lock lock(mutex);
    auto own = flights.extract(ticket);
    if (!own) fail(fmt::format("transfer {} is waited for, but is not in flight", ticket));
    Flight& flight = own.mapped();
    for (const Burst& burst : flight.bursts) reserved.erase(burst.destination.data());

    constexpr size_t reach = 8;  // Keeps a wait quick, however many are in flight.
    for (size_t k = 0; Flight & other : flights | std::views::values | std::views::reverse | std::views::take(reach)) {
      if (k++ % 2 == 0) complete(other);
    }
    complete(flight);
    for (const Burst& burst : flight.bursts) {
      if (!is_untouched(burst, flight.is_complete)) {
        fail(fmt::format("the destination of transfer {} is written before its wait", ticket));
      }
      if (!std::ranges::equal(burst.source, burst.contents)) {
        fail(fmt::format("the source of transfer {} is written before its wait", ticket));
      }
    }
  }
};

}  // namespace detail

SimulatedCopyEngine::SimulatedCopyEngine(std::string name, const CopyEngineOptions& options, Location where)
    : SimulatedCopyEngine(std::make_shared<detail::CopySimulation>(), std::move(name), options, where) {}

SimulatedCopyEngine::SimulatedCopyEngine(const std::shared_ptr<detail::CopySimulation>& simulation, std::string name,
                                         const CopyEngineOptions& options, Location where)
    : CopyEngine(
          std::move(name), [simulation](const Transfer& transfer) { return simulation->start(transfer); },
          [simulation](int64_t ticket) { simulation->wait(ticket); }, options, where),
      simulation_(simulation) {}

std::vector<Transfer> SimulatedCopyEngine::transfers() const {
  const std::scoped_lock lock(simulation_->mutex);
  return simulation_->started;
}

int64_t SimulatedCopyEngine::in_flight() const {
  const std::scoped_lock lock(simulation_->mutex);
  return std::ssize(simulation_->flights);
}

int64_t SimulatedCopyEngine::most_in_flight() const {
  const std::scoped_lock lock(simulation_->mutex);
  return simulation_->most_in_flight;
}

}  // namespace taut
