// Turns a pair of windows into a copy engine's descriptors. That is done as the kernel runs, so tails and symbolic
// sizes merge as far as their values allow.
//
//   extents 1 x 16 x 40 x 21, from strides 5376000, 336000, 21, 1 to strides 13568, 848, 21, 1
//   is one transfer: a burst of 840, repeated 16 times at strides 336000 and 848.
#include "runtime/copy_engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/refuse.h"

namespace taut {
namespace detail {
namespace {

// The axes in the destination's order, with those that continue one another at both ends made one.
std::vector<Transfer::Level> merged_levels(const BufferWindow& source, const BufferWindow& destination) {
  std::vector<Transfer::Level> axes, levels;
  for (size_t d = 0; d < source.extents.size(); ++d) {
    if (source.extents[d] > 1) axes.push_back({source.extents[d], source.strides[d], destination.strides[d]});
  }
  std::ranges::stable_sort(axes, std::greater<>(), &Transfer::Level::destination_stride);
  for (Transfer::Level axis : axes) {
    if (!levels.empty() && levels.back().source_stride == axis.count * axis.source_stride &&
        levels.back().destination_stride == axis.count * axis.destination_stride) {
      axis.count *= levels.back().count;
      levels.pop_back();
    }
    levels.push_back(axis);
  }
  return levels;
}

// The tickets that have not been waited for. Calls and threads that run at once never share a destination.
class Tickets {
 public:
  explicit Tickets(CopyEngine engine) : engine_(std::move(engine)) {}

  void start(const TautCall& call, const BufferWindow& source, const BufferWindow& destination) {
    for (const Transfer& transfer : transfers_between(source, destination, engine_->options.max_levels)) {
      const int64_t ticket = engine_.start(transfer);
      const std::scoped_lock lock(mutex_);
      open_.emplace(Key(&call, destination.data), ticket);
    }
  }

  void wait(const TautCall& call, const BufferWindow& destination) {
    while (const std::optional<int64_t> ticket = take_oldest({&call, destination.data})) engine_.wait(*ticket);
  }

  // It keeps the lock, so that no other thread of the call releases its memory meanwhile.
  void abandon(const TautCall& call) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(open_, [&](const auto& entry) {
      if (entry.first.first != &call) return false;
      try {
        engine_.wait(entry.second);
      } catch (...) {  // NOLINT(bugprone-empty-catch): the call reports its first failure.
      }
      return true;
    });
  }

 private:
  using Key = std::pair<const TautCall*, const void*>;

  std::optional<int64_t> take_oldest(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto oldest = open_.lower_bound(key);
    if (oldest == open_.end() || oldest->first != key) return std::nullopt;
    return open_.extract(oldest).mapped();
  }

  CopyEngine engine_;
  std::mutex mutex_;
  std::multimap<Key, int64_t> open_;
};

}  // namespace

void for_each_repetition(std::span<const Transfer::Level> levels, const std::function<void(int64_t, int64_t)>& visit) {
  if (levels.empty()) return visit(0, 0);
  const Transfer::Level& inner = levels.back();
  for_each_repetition(levels.first(levels.size() - 1), [&](int64_t from, int64_t to) {
    for (int64_t k = 0; k < inner.count; ++k) {
      visit(from + (k * inner.source_stride), to + (k * inner.destination_stride));
    }
  });
}

std::vector<Transfer> transfers_between(const BufferWindow& source, const BufferWindow& destination, int max_levels) {
  if (std::ranges::any_of(source.extents, [](int64_t extent) { return extent <= 0; })) return {};
  Transfer shape{.element_bytes = byte_size(source.dtype), .levels = merged_levels(source, destination)};
  std::vector<Transfer::Level>& levels = shape.levels;
  if (!levels.empty() && levels.back().source_stride == 1 && levels.back().destination_stride == 1) {
    shape.burst_elements = levels.back().count;
    levels.pop_back();
  }
  // The descriptor keeps the longest levels, and there is one for each repetition of the others.
  std::vector<Transfer::Level> others;
  while (std::ssize(levels) > max_levels) {
    const auto shortest = std::ranges::min_element(levels, {}, &Transfer::Level::count);
    others.push_back(*shortest);
    levels.erase(shortest);
  }
  std::vector<Transfer> transfers;
  for_each_repetition(others, [&](int64_t from, int64_t to) {
    Transfer& transfer = transfers.emplace_back(shape);
    transfer.source = static_cast<const std::byte*>(source.data) + (from * shape.element_bytes);
    transfer.destination = static_cast<std::byte*>(destination.data) + (to * shape.element_bytes);
  });
  return transfers;
}

TransferRoutines transfer_routines(const CopyEngine& engine) {
  using Windows = std::vector<BufferWindow>;
  const std::string name = "the copy engine " + engine.name();
  const auto tickets = std::make_shared<Tickets>(engine);
  return {.start = {.name = name,
                    .run = [tickets](TautCall& call, Windows& ends) { tickets->start(call, ends[0], ends[1]); },
                    .abandon = [tickets](TautCall& call) { tickets->abandon(call); }},
          .wait = {.name = name, .run = [tickets](TautCall& call, Windows& ends) { tickets->wait(call, ends[1]); }}};
}

}  // namespace detail

CopyEngine::CopyEngine(std::string name, std::function<int64_t(const Transfer&)> start,
                       std::function<void(int64_t ticket)> wait, const CopyEngineOptions& options, Location where)
    : Handle(std::make_shared<detail::CopyEngineData>(
          detail::CopyEngineData{std::move(name), std::move(start), std::move(wait), options})) {
  const detail::CopyEngineData& engine = *shared();
  if (!engine.start || !engine.wait) {
    detail::refuse(where, {.cause = fmt::format("the copy engine {} has no function to {}", engine.name,
                                                engine.start ? "wait" : "start"),
                           .hint = "give both; for an engine that copies at once, wait may do nothing"});
  }
  if (options.max_levels < 0) {
    detail::refuse(where, {.cause = fmt::format("the copy engine {} has {} levels", engine.name, options.max_levels),
                           .hint = "use 0 for an engine that copies one burst at a time"});
  }
}

const std::string& CopyEngine::name() const { return (*this)->name; }
int64_t CopyEngine::start(const Transfer& transfer) const { return (*this)->start(transfer); }
void CopyEngine::wait(int64_t ticket) const { (*this)->wait(ticket); }

}  // namespace taut
