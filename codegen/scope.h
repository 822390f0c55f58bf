// What the names in a unit's statements stand for, while it is emitted.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "codegen/builder.h"
#include "lower/unit.h"

namespace taut::detail {

// Where a buffer is.
struct BufferAddress {
  Value* pointer = nullptr;
  // If set, `pointer` is a table, and this word of it holds the address. Thousands of addresses that all wait in
  // registers would cost LLVM quadratic time, so those are loaded only where they are used.
  std::optional<size_t> word = {};
  // Its size, if it is this function's own and may fit in registers.
  std::optional<int64_t> private_elements = {};

  Value* get(Builder& b) const { return word ? b.word_at(b.getPtrTy(), pointer, *word) : pointer; }
};

struct Scope {
  const Unit& unit;
  Value* labels = nullptr;  // This call's names and messages (lower/unit.h): a table with a word for each.
  std::unordered_map<const Node*, Value*> variables = {};
  std::unordered_map<const Symbol*, BufferAddress> buffers = {};
  std::vector<Expr> lane = {};  // Inside a vector loop, its variable. Otherwise empty.
  unsigned lanes = 1;

  // A GPU, and a host plan that uses its memory, do these in ways of their own. The first gives a value in memory form.
  std::function<Value*(const Expr& load, Value* address)> read_element = {};
  std::function<void(const Expr& check, const Values& details)> record_failure = {};

  Value* label_of(Builder& b, const Symbol& symbol, llvm::Type* type) const {
    return b.word_at(type, labels, unit.label_numbers.at(&symbol));
  }
};

}  // namespace taut::detail
