#include "graph/boxes/box_set.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/size_values.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

constexpr size_t most_boxes_in_a_set = 64;

double elements_in(const Box& box) {
  double elements = 1;
  for (size_t d = 0; d < box.begin.size(); ++d) elements *= static_cast<double>(box.end[d] - box.begin[d]);
  return elements;
}

}  // namespace

Box whole_box(const Tensor& tensor) { return {std::vector<int64_t>(tensor.rank()), shape_at(tensor, {})}; }

std::vector<int64_t> extents_of(const Box& box) {
  std::vector<int64_t> extents;
  std::ranges::transform(box.end, box.begin, std::back_inserter(extents), std::minus());
  return extents;
}

bool is_empty_box(const Box& box) { return !std::ranges::equal(box.begin, box.end, std::less()); }

Box box_around(Box a, const Box& b) {
  std::ranges::transform(a.begin, b.begin, a.begin.begin(), std::ranges::min);
  std::ranges::transform(a.end, b.end, a.end.begin(), std::ranges::max);
  return a;
}

Box box_within(Box a, const Box& b) {
  std::ranges::transform(a.begin, b.begin, a.begin.begin(), std::ranges::max);
  std::ranges::transform(a.end, b.end, a.end.begin(), std::ranges::min);
  return a;
}

std::string box_text(const Box& box) {
  std::vector<std::string> ranges;
  for (size_t d = 0; d < box.begin.size(); ++d) ranges.push_back(fmt::format("{}:{}", box.begin[d], box.end[d]));
  return fmt::format("[{}]", fmt::join(ranges, ", "));
}

void check_box_lies_in(const Tensor& output, const Box& box, Location where) {
  const Box whole = whole_box(output);
  const auto in_order = [](const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
    return std::ranges::equal(a, b, std::less_equal());
  };
  if (in_order(whole.begin, box.begin) && in_order(box.begin, box.end) && in_order(box.end, whole.end)) return;
  const std::string text = box.begin.size() == box.end.size() ? box_text(box) : "with more begins or more ends";
  refuse(where, {.cause = fmt::format("the box {} does not lie in {}, of shape {}", text, output.name(),
                                      shape_text(output.shape())),
                 .hint = "give a begin and an end for each axis, with 0 <= begin <= end <= extent"});
}

void for_each_piece(const Box& box, const std::vector<int64_t>& extents, const std::function<void(const Box&)>& visit) {
  if (is_empty_box(box)) return;
  size_t d = 0;
  while (d < extents.size() && box.end[d] - box.begin[d] <= extents[d]) ++d;
  if (d == extents.size()) return visit(box);
  for (Box slab = box; slab.begin[d] < box.end[d]; slab.begin[d] = slab.end[d]) {
    slab.end[d] = std::min(slab.begin[d] + extents[d], box.end[d]);
    for_each_piece(slab, extents, visit);
  }
}

void add_box(std::vector<Box>& set, Box box) {
  if (is_empty_box(box)) return;
  const auto waste = [&](const Box& other) {
    return elements_in(box_around(box, other)) - elements_in(box) - elements_in(other);
  };
  while (!set.empty()) {
    const auto nearest = std::ranges::min_element(set, {}, waste);
    if (waste(*nearest) > 0 && set.size() < most_boxes_in_a_set) break;
    box = box_around(std::move(box), *nearest);
    set.erase(nearest);
  }
  set.push_back(std::move(box));
}

std::vector<Box> boxes_without(const std::vector<Box>& set, const Box& hole) {
  std::vector<Box> left;
  for (Box rest : set) {
    const Box common = box_within(rest, hole);
    if (is_empty_box(common)) {
      left.push_back(rest);
      continue;
    }
    for (size_t d = 0; d < rest.begin.size(); ++d) {
      if (rest.begin[d] < common.begin[d]) left.emplace_back(rest).end[d] = common.begin[d];
      if (rest.end[d] > common.end[d]) left.emplace_back(rest).begin[d] = common.end[d];
      rest.begin[d] = common.begin[d];
      rest.end[d] = common.end[d];
    }
  }
  return left;
}

}  // namespace taut::detail
