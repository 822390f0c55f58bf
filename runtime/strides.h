// Views whose elements lie at any steps from one another.
#pragma once

#include "runtime/layout.h"

namespace taut::detail {

// Gives a view strides, which it does not own, and the layout that they make. Refuses strides that reach too far.
void set_strides(std::string_view subject, View& view, const int64_t* strides, Location where);

// The elements between neighbours along an axis. It is 0 where there are no neighbours.
int64_t stride_of(const View& view, size_t axis);

// The memory from a view's lowest element to its highest, in elements.
struct Span {
  int64_t before_first = 0;  // Those below the element whose indices are all 0.
  int64_t length = 0;
};
Span span_of(const View& view);

// Whether two views may share a byte, and whether two elements of one may. False is certain.
bool may_overlap(const View& a, const View& b);
bool may_overlap_itself(const View& view);

// "its shape is (2, 3) and its strides are (1, 2)"
std::string describe_strides(const View& view);

}  // namespace taut::detail
