#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <unordered_set>

#include "te/expr/node.h"

namespace taut::detail {

// The nodes that one walk has seen. It does not keep them alive, and a short walk allocates nothing.
class NodeSet {
 public:
  // Whether it is new.
  bool insert(const Expr& e) { return nodes_.insert(e.shared().get()).second; }

 private:
  std::array<std::byte, 2048> first_block_;
  std::pmr::monotonic_buffer_resource memory_{first_block_.data(), first_block_.size()};
  std::pmr::unordered_set<const Node*> nodes_{&memory_};
};

}  // namespace taut::detail
