#pragma once

#include <array>
#include <memory>

#include "te/expr/node.h"

namespace taut::detail {

// A map from expressions that is copied in constant time, since copies share what they have in common.
//
// It is a binary tree in which the bits of a key's hash spell the way down. No entry is ever changed: `set` makes new
// ones along that way, which is about log n long.
template <class Value>
class PersistentMap {
 public:
  bool empty() const { return !root_; }

  // Null if there is none. It lasts until this map is changed.
  const Value* find(const Node& key) const {
    const Entry* entry = root_.get();
    for (size_t way = key.hash; entry && entry->key.shared().get() != &key; way <<= 1U) {
      entry = entry->children[turn(way)].get();
    }
    return entry ? &entry->value : nullptr;
  }
  const Value* find(const Expr& key) const { return find(*key.shared()); }

  void set(const Expr& key, Value value) { root_ = with(root_.get(), key->hash, key, std::move(value)); }

 private:
  struct Entry {
    Expr key;
    Value value;
    std::array<std::shared_ptr<const Entry>, 2> children = {};
  };

  static size_t turn(size_t way) { return way >> 63U; }

  static std::shared_ptr<const Entry> with(const Entry* entry, size_t way, const Expr& key, Value&& value) {
    if (!entry) return std::make_shared<Entry>(Entry{key, std::move(value)});
    if (entry->key.same_as(key)) return std::make_shared<Entry>(Entry{key, std::move(value), entry->children});
    auto copy = std::make_shared<Entry>(*entry);
    copy->children[turn(way)] = with(entry->children[turn(way)].get(), way << 1U, key, std::move(value));
    return copy;
  }

  std::shared_ptr<const Entry> root_;
};

}  // namespace taut::detail
