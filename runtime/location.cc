#include <taut/error.h>

#include <map>
#include <mutex>

#include "runtime/fork.h"

namespace taut {

// The texts are interned, so that a Location stays two words that cost nothing to pass with every call.
Location Location::in_file(std::string_view file, uint_least32_t line) {
  // Never destroyed: a Location with static storage may outlive any other object.
  static auto& places = *new std::map<std::pair<std::string, uint_least32_t>, Other>;
  static std::mutex mutex;
  const detail::NoFork no_fork;
  const std::scoped_lock lock(mutex);
  auto& [key, other] = *places.try_emplace({std::string(file), line}).first;
  if (other.name == nullptr) other = {key.first.c_str(), line};
  Location place;
  place.other_ = &other;
  return place;
}

}  // namespace taut
