#include "runtime/strides.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "runtime/limits.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// No step is ever taken along an axis of extent 1, so frameworks leave any stride there.
ArrayLayout layout_of(std::span<const int64_t> shape, const int64_t* strides) {
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != dense) {
      return axis + 1 == shape.size() ? ArrayLayout::any : ArrayLayout::rows;
    }
  }
  return ArrayLayout::dense;
}

// Up to `most` steps of so many bytes.
struct Steps {
  int64_t bytes, most;
};

// Those of some views, the longest first. Steps of one length count together.
class StepList {
 public:
  void add(const View& view) {
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      add({std::abs(stride_of(view, axis)) * byte_size(view.type), view.shape[axis] - 1});
    }
  }
  void add(Steps steps) {
    if (steps.bytes == 0 || steps.most == 0) return;
    const auto end = list_.begin() + count_;
    const auto place = std::find_if(list_.begin(), end, [&](Steps other) { return other.bytes <= steps.bytes; });
    if (place != end && place->bytes == steps.bytes) {
      place->most += steps.most;
      return;
    }
    std::move_backward(place, end, end + 1);
    *place = steps;
    ++count_;
  }
  std::span<const Steps> all() const { return {list_.data(), count_}; }

 private:
  std::array<Steps, (2 * max_rank) + 1> list_;
  size_t count_ = 0;
};

int64_t reach_of(std::span<const Steps> list) {
  return std::accumulate(list.begin(), list.end(), int64_t{0},
                         [](int64_t sum, Steps steps) { return sum + (steps.bytes * steps.most); });
}

// Whether some of the steps may add up to the distance. It tries each number of the longest step that leaves a rest
// within reach of the others. In crops of one array that is one or two numbers. Once `tries` runs out, it says yes.
bool may_add_up_to(std::span<const Steps> list, int64_t distance, int& tries) {
  if (list.empty()) return distance == 0;
  const auto [bytes, most] = list[0];
  const int64_t beyond_the_others = std::max<int64_t>(distance - reach_of(list.subspan(1)), 0);
  for (int64_t count = (beyond_the_others + bytes - 1) / bytes; count <= std::min(most, distance / bytes); ++count) {
    --tries;
    if (tries < 0 || may_add_up_to(list.subspan(1), distance - (count * bytes), tries)) return true;
  }
  return false;
}

}  // namespace

void set_strides(std::string_view subject, View& view, const int64_t* strides, Location where) {
  view.strides = strides;
  view.layout = view.bytes == 0 || strides == nullptr ? ArrayLayout::dense : layout_of(view.shape, strides);
  if (view.layout == ArrayLayout::dense) return;
  double elements = 1;  // In floating point, so that nothing overflows.
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    elements += std::abs(static_cast<double>(strides[axis])) * static_cast<double>(view.shape[axis] - 1);
  }
  if (elements * byte_size(view.type) <= max_buffer_bytes) return;
  refuse(where, {.cause = std::string(subject) + " spans more than the limit of " + std::to_string(max_buffer_bytes) +
                          " bytes: " + describe_strides(view),
                 .hint = "count strides in elements, not in bytes"});
}

int64_t stride_of(const View& view, size_t axis) {
  if (view.bytes == 0 || view.shape[axis] == 1) return 0;
  if (view.strides != nullptr) return view.strides[axis];
  const std::span<const int64_t> inner = view.shape.subspan(axis + 1);
  return std::accumulate(inner.begin(), inner.end(), int64_t{1}, std::multiplies());
}

Span span_of(const View& view) {
  if (view.layout == ArrayLayout::dense) return {.length = view.bytes / byte_size(view.type)};
  Span span{.length = 1};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t reach = stride_of(view, axis) * (view.shape[axis] - 1);
    span.before_first += std::max<int64_t>(-reach, 0);
    span.length += std::abs(reach);
  }
  return span;
}

// The spans of two crops often meet while their elements do not, as with the left and right halves of an image. A byte
// is shared just if steps up from the lowest byte of `a` and steps down from the highest of `b` can meet.
bool may_overlap(const View& a, const View& b) {
  if (a.bytes == 0 || b.bytes == 0) return false;
  const auto lowest_byte = [](const View& view) {
    return reinterpret_cast<intptr_t>(view.data) - (span_of(view).before_first * byte_size(view.type));
  };
  const int64_t distance = lowest_byte(b) + (span_of(b).length * byte_size(b.type)) - 1 - lowest_byte(a);
  if (distance < 0) return false;
  StepList steps;
  steps.add(a);
  steps.add(b);
  steps.add(Steps{1, byte_size(a.type) + byte_size(b.type) - 2});  // Inside the two elements.
  int tries = 100'000;
  return may_add_up_to(steps.all(), distance, tries);
}

// No two elements meet if each stride is longer than all the shorter ones reach together.
bool may_overlap_itself(const View& view) {
  if (view.layout == ArrayLayout::dense) return false;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t stride = std::abs(stride_of(view, axis));
    int64_t reach = 0;
    for (size_t other = 0; other < view.shape.size(); ++other) {
      const int64_t shorter = std::abs(stride_of(view, other));
      if (other != axis && shorter <= stride) reach += shorter * (view.shape[other] - 1);
    }
    if (view.shape[axis] > 1 && stride <= reach) return true;
  }
  return false;
}

std::string describe_strides(const View& view) {
  std::vector<int64_t> strides;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    strides.push_back(view.strides != nullptr ? view.strides[axis] : stride_of(view, axis));
  }
  return "its shape is " + describe_numbers(view.shape) + " and its strides are " + describe_numbers(strides);
}

}  // namespace taut::detail
