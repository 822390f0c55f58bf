// Weights that are mapped from a file. Once they have been hashed or packed, the process need not hold their pages.
#pragma once

#include <sys/mman.h>

#include "runtime/array.h"

namespace taut::detail {

// The deleter of such an array's owner. The pages are private and read-only.
struct MappedPages {
  void* start;
  size_t bytes;

  void operator()(const void* /*data*/) const { munmap(start, bytes); }
};

// Changes no value: the next read takes the pages from the file again. It leaves any other array as it is.
inline void release_pages(const Array& array) {
  if (const auto* pages = std::get_deleter<MappedPages>(array.shared()->owner)) {
    madvise(pages->start, pages->bytes, MADV_DONTNEED);
  }
}

}  // namespace taut::detail
