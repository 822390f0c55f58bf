#pragma once

#include <memory>
#include <vector>

#include "te/arith/persistent_map.h"
#include "te/arith/sum.h"

namespace taut::detail {

// Sums that are known to be at most 0, such as 8 * i + j - n + 1 under the guard 8 * i + j < n. They are filed under
// their atoms, so a question costs no more in a deep nest than in a shallow one. Copying takes constant time.
class Relations {
 public:
  void add(const Sum& relation);
  // Those that have an atom in common with the sum, oldest first. They last until the next `add`.
  std::vector<const Sum*> about(const Sum& sum) const;

 private:
  struct Relation {
    Sum sum;
    int64_t serial;
  };
  using List = std::vector<std::shared_ptr<const Relation>>;

  PersistentMap<std::shared_ptr<const List>> by_atom_;
  int64_t added_ = 0;
};

}  // namespace taut::detail
