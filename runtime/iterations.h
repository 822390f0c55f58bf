// Dividing a parallel loop among threads.
//
// Each thread has a share of neighbouring iterations, which is the same at every call, so that its data is still in its
// cache. It works through that share in shrinking chunks, and then through what is left of the others:
//
//   0..32 on two threads:   the first takes    0..4,   4..7,   7..9,  9..10, ... 15..16, and goes on in 16..32
//                           the second takes 16..20, 20..23, 23..25, 25..26, ... 31..32, and goes on in  0..16
//
// So no iteration waits for a thread that is slow or never comes, and the last chunks are small enough to end together.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/array.h"
#include "runtime/parallel.h"

namespace taut::detail {

class Iterations {
 public:
  // Starts afresh. No thread may be inside `run`.
  void divide(int64_t begin, int64_t end, int threads) {
    count_ = std::min(threads, most_shares);
    const int64_t each = (end - begin) / count_, left_over = (end - begin) % count_;
    smallest_chunk_ = (each / most_small_chunks) + 1;
    for (int i = 0; i < count_; ++i) {
      shares_[i].next.store(begin, std::memory_order_relaxed);
      begin += each + (i < left_over ? 1 : 0);
      shares_[i].end = begin;
    }
  }

  // Calls `body` on chunks until all are taken, and says whether this thread got any. Its number picks its share.
  bool run(int thread, const RangeFunction& body) {
    bool got_any = false;
    for (int i = 0; i < count_; ++i) {
      Share& share = shares_[(thread + i) % count_];
      for (int64_t first = share.next; first < share.end; first = share.next) {
        const int64_t left = share.end - first;
        const int64_t last = first + std::min(left, std::max(left / 4, smallest_chunk_));
        if (!share.next.compare_exchange_weak(first, last)) continue;
        body(first, last);
        got_any = true;
      }
    }
    return got_any;
  }

 private:
  static constexpr int most_shares = 64;            // Any further threads start in the same shares as the first.
  static constexpr int64_t most_small_chunks = 64;  // The smallest chunk is this part of a share.

  struct alignas(cache_line_bytes) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  int count_ = 0;
  int64_t smallest_chunk_ = 1;
  std::array<Share, most_shares> shares_;
};

}  // namespace taut::detail
