// Boxes of numbers, and sets of them.
#pragma once

#include <taut/boxes.h>

#include <functional>
#include <string>
#include <vector>

namespace taut::detail {

Box whole_box(const Tensor& tensor);
std::vector<int64_t> extents_of(const Box& box);
bool is_empty_box(const Box& box);
// The smallest box that holds both, and the largest that both hold.
Box box_around(Box a, const Box& b);
Box box_within(Box a, const Box& b);
// "[0:8, 16:32]"
std::string box_text(const Box& box);
void check_box_lies_in(const Tensor& output, const Box& box, Location where);
// Cuts a box into pieces of at most these extents, in row-major order.
void for_each_piece(const Box& box, const std::vector<int64_t>& extents, const std::function<void(const Box&)>& visit);

// Adds a box to a set that stays short. Two become the box around them if that is no larger than both together.
void add_box(std::vector<Box>& set, Box box);
// What is left of a set without a box.
std::vector<Box> boxes_without(const std::vector<Box>& set, const Box& hole);

}  // namespace taut::detail
