// What a walk remembers of the nodes that it has seen. Most walks are short, and the compiler makes millions of them,
// so these allocate once where std::unordered_map would for each entry.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "te/expr/node.h"

namespace taut::detail {

inline const Node* node_of(const Node* node) { return node; }
inline const Node* node_of(const Expr& e) { return e.defined() ? e.shared().get() : nullptr; }
inline const Node* node_of(const std::pair<Expr, Expr>& entry) { return node_of(entry.first); }

// A hash table with open addressing, at most half full. Nothing is ever taken out.
template <class Entry>
class NodeTable {
 public:
  // Null if there is none.
  const Entry* find(const Expr& key) const {
    const Entry* entry = slots_.empty() ? nullptr : &slots_[slot_of(node_of(key))];
    return entry && node_of(*entry) ? entry : nullptr;
  }

  // Whether it is new. An earlier entry for the same node stays.
  bool insert(Entry entry) {
    if (2 * count_ >= slots_.size()) grow();
    Entry& slot = slots_[slot_of(node_of(entry))];
    if (node_of(slot)) return false;
    slot = std::move(entry);
    ++count_;
    return true;
  }

 private:
  size_t slot_of(const Node* node) const {
    size_t slot = node->hash >> (std::countl_zero(slots_.size()) + 1);
    while (node_of(slots_[slot]) && node_of(slots_[slot]) != node) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  void grow() {
    constexpr size_t first_slots = std::is_pointer_v<Entry> ? 64 : 16;  // Either takes 512 bytes.
    std::vector<Entry> old(std::max(first_slots, 4 * slots_.size()));
    old.swap(slots_);
    for (Entry& entry : old) {
      if (node_of(entry)) slots_[slot_of(node_of(entry))] = std::move(entry);
    }
  }

  std::vector<Entry> slots_;  // A power of two of them.
  size_t count_ = 0;
};

// It does not keep its nodes alive.
using NodeSet = NodeTable<const Node*>;
// From each expression to what takes its place.
using Replacements = NodeTable<std::pair<Expr, Expr>>;

}  // namespace taut::detail
