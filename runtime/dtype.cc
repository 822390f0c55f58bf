#include <taut/dtype.h>

#include <array>
#include <ostream>
#include <string_view>

namespace taut {
namespace {

struct TypeFacts {
  std::string_view name;
  int bytes;
};

constexpr std::array<TypeFacts, 13> types{{{"boolean", 1},
                                           {"i8", 1},
                                           {"i16", 2},
                                           {"i32", 4},
                                           {"i64", 8},
                                           {"u8", 1},
                                           {"u16", 2},
                                           {"u32", 4},
                                           {"u64", 8},
                                           {"f16", 2},
                                           {"bf16", 2},
                                           {"f32", 4},
                                           {"f64", 8}}};

}  // namespace

int byte_size(DType type) { return types.at(static_cast<size_t>(type)).bytes; }

std::ostream& operator<<(std::ostream& out, DType type) { return out << types.at(static_cast<size_t>(type)).name; }

}  // namespace taut
