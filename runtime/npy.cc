// NumPy's .npy format: the magic bytes, a version, the length of a header, the header, and then the elements. The
// header is a Python dict, padded so that the elements are aligned:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include <fmt/format.h>
#include <fmt/ostream.h>
#include <taut/npy.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "runtime/array.h"
#include "runtime/exhaustive.h"
#include "runtime/files.h"
#include "runtime/float_settings.h"
#include "runtime/refuse.h"

namespace taut {

using namespace detail;

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t max_header_bytes = size_t{1} << 20;

// NumPy's code for a type, without the byte order. Empty if it has none.
std::string_view numpy_code(DType type) {
  switch (type) {
    case DType::boolean: return "b1";
    case DType::i8: return "i1";
    case DType::i16: return "i2";
    case DType::i32: return "i4";
    case DType::i64: return "i8";
    case DType::u8: return "u1";
    case DType::u16: return "u2";
    case DType::u32: return "u4";
    case DType::u64: return "u8";
    case DType::f16: return "f2";
    case DType::bf16: return {};
    case DType::f32: return "f4";
    case DType::f64: return "f8";
  }
  return {};
}

// NumPy's other names for the same types: its letters, and its words. Those from C have their sizes on 64-bit Linux.
std::string_view numpy_code(std::string_view name) {
  static const std::map<std::string_view, std::vector<std::string_view>> names{
      {"b1", {"?", "bool", "bool_"}},
      {"i1", {"b", "int8", "byte"}},
      {"i2", {"h", "int16", "short"}},
      {"i4", {"i", "int32", "intc"}},
      {"i8", {"l", "q", "n", "p", "int64", "int", "int_", "intp", "long", "longlong"}},
      {"u1", {"B", "uint8", "ubyte"}},
      {"u2", {"H", "uint16", "ushort"}},
      {"u4", {"I", "uint32", "uintc"}},
      {"u8", {"L", "Q", "N", "P", "uint64", "uint", "uintp", "ulong", "ulonglong"}},
      {"f2", {"e", "float16", "half"}},
      {"f4", {"f", "float32", "single"}},
      {"f8", {"d", "float64", "float", "double"}}};
  for (const auto& [code, others] : names) {
    if (std::ranges::count(others, name) > 0) return code;
  }
  return name;
}

// The entries of a Python dict, as text without spaces or quotes: the header above has shape = "(2,3)". Only a colon
// or a comma outside all inner brackets ends a word, since a value may be a tuple or a list.
std::map<std::string, std::string> entries_of(std::string_view dict) {
  std::map<std::string, std::string> entries;
  std::string key;
  std::string word;
  int depth = 0;
  for (const char c : dict) {
    if (c == ')' || c == ']' || c == '}') --depth;
    if (depth == 1 && c == ':') {
      key = std::exchange(word, "");
    } else if ((depth == 1 && c == ',') || (depth == 0 && c == '}')) {
      if (!key.empty()) entries[std::exchange(key, "")] = std::exchange(word, "");
    } else if (depth > 0 && c != '\'' && c != '"' && c > ' ') {
      word += c;
    }
    if (c == '(' || c == '[' || c == '{') ++depth;
  }
  return entries;
}

// From "(2,3)", "(2,)" or "()". None for anything else.
std::optional<std::vector<int64_t>> shape_in(std::string_view tuple) {
  if (!tuple.starts_with('(') || !tuple.ends_with(')')) return {};
  std::vector<int64_t> shape;
  for (const char *next = &tuple[1], *end = &tuple.back(); next != end;) {
    const auto [rest, error] = std::from_chars(next, end, shape.emplace_back());
    next = rest + (*rest == 'L' ? 1 : 0);  // Python 2 wrote long integers so.
    if (error != std::errc() || shape.back() < 0 || (next != end && *next != ',')) return {};
    if (next != end) ++next;
  }
  return shape;
}

// Writes the result from start to end, and counts its index up like an odometer to follow along in the source.
Array in_row_major_order(const Array& column_major, Location where) {
  const std::vector<int64_t>& shape = column_major.shape();
  const Array result = allocate_array(shape, column_major.dtype(), where);
  if (result.size() == 0) return result;
  const int64_t width = byte_size(result.dtype());
  std::vector<int64_t> strides{width};
  for (const int64_t extent : shape) strides.push_back(strides.back() * extent);
  std::vector<int64_t> index(shape.size());
  const char* from = static_cast<const char*>(column_major.data());
  for (int64_t n = 0; n < result.size(); ++n) {
    std::memcpy(static_cast<char*>(result.data()) + (n * width), from, width);
    for (size_t d = shape.size(); d-- > 0;) {
      if (++index[d] < shape[d]) {
        from += strides[d];
        break;
      }
      from -= (std::exchange(index[d], 0) - 1) * strides[d];
    }
  }
  return result;
}

class NpyReader {
 public:
  NpyReader(const std::string& path, Location where) : path_(path), where_(where), file_(path, std::ios::binary) {
    file_.peek();
    if (file_.fail() || file_.bad()) fail(fmt::format("cannot be read: {}", std::strerror(errno)));
  }

  Array read() {
    const std::string header = read_header();
    std::map<std::string, std::string> entries = entries_of(header);
    const std::optional<std::vector<int64_t>> shape = shape_in(entries["shape"]);
    const std::string& order = entries["fortran_order"];
    const std::string& descr = entries["descr"];
    if (!shape || descr.empty() || (order != "True" && order != "False") || entries.size() != 3) {
      fail("has a damaged header", "write it again with numpy.save");
    }
    const Array array = read_elements(*shape, type_of(descr));
    const std::span bytes(static_cast<char*>(array.data()), array->bytes);
    if (descr[0] == '>') {  // Big-endian.
      const int width = byte_size(array.dtype());
      for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
    }
    // Any byte but 0 is true, and a kernel takes only 1 for that.
    if (array.dtype() == DType::boolean) std::ranges::replace_if(bytes, std::identity(), 1);
    return order == "True" ? in_row_major_order(array, where_) : array;
  }

  // Refuses a value that the type cannot hold. A float may be rounded.
  Array converted(const Array& from, DType type) const {
    const DefaultFloatSettings default_floats;
    const Array to = allocate_array(from.shape(), type, where_);
    const auto copy = [&](auto source, auto target, auto fits) {
      for (size_t n = 0; n < source.size(); ++n) {
        target[n] = source[n];  // NOLINT(bugprone-signed-char-misuse): i8 holds numbers.
        if (fits(source[n], target[n])) continue;
        fail(fmt::format("holds {} at position {}, which does not fit in {}", source[n], n, fmt::streamed(type)));
      }
    };
    const auto stays_finite = [](double before, double after) { return std::isinf(before) == std::isinf(after); };
    const auto is_kept = [&](auto before, auto after) {
      return std::cmp_equal(before, after) && (type != DType::boolean || after <= 1);
    };
    if (from.dtype() == DType::f64 && type == DType::f32) {
      copy(from.values<double>(), to.values<float>(), stays_finite);
    } else if (from.dtype() == DType::f32 && type == DType::f64) {
      copy(from.values<float>(), to.values<double>(), stays_finite);
    } else if (!is_float(from.dtype()) && !is_float(type)) {
      with_integer_type(from.dtype(), [&]<class From>(From /*zero*/) {
        with_integer_type(type, [&]<class To>(To /*zero*/) { copy(from.values<From>(), to.values<To>(), is_kept); });
      });
    } else {
      fail(fmt::format("holds {}, where {} is wanted", fmt::streamed(from.dtype()), fmt::streamed(type)),
           "convert it with NumPy's astype");
    }
    return to;
  }

 private:
  [[noreturn]] void fail(const std::string& cause, const std::string& hint = {}) const {
    refuse(where_, {.cause = fmt::format("{} {}", path_, cause), .hint = hint});
  }

  std::string next(size_t count) {
    std::string bytes(count, '\0');
    if (!file_.read(bytes.data(), std::ssize(bytes))) fail("is cut short in its header", "copy or write it again");
    return bytes;
  }

  std::string read_header() {
    std::string start(magic.size(), '\0');
    file_.read(start.data(), std::ssize(start));
    if (start.starts_with("PK")) {
      fail("is a zip archive, such as an .npz file", "unzip it, and name one of its members");
    }
    if (start != magic) fail(file_.gcount() == 0 ? "is empty" : "is not an .npy file", "write it with numpy.save");
    const int version = static_cast<uint8_t>(next(2)[0]);
    if (version < 1 || version > 3) fail(fmt::format("has the unknown version {} of the .npy format", version));
    // Version 1 has two bytes for the length, and the later ones have four.
    const std::string field = next(version == 1 ? 2 : 4);
    size_t length = 0;
    std::memcpy(&length, field.data(), field.size());
    if (length > max_header_bytes) fail(fmt::format("has a header above the limit of {} bytes", max_header_bytes));
    return next(length);
  }

  DType type_of(const std::string& descr) const {
    const bool has_byte_order = std::string_view("<>|=").find(descr[0]) != std::string_view::npos;
    const std::string code = descr.substr(has_byte_order ? 1 : 0);
    for (const DType type : enumerators<DType>(type_traits)) {
      if (!code.empty() && numpy_code(type) == numpy_code(code)) return type;
    }
    fail(fmt::format("holds elements of the type {}, which Taut does not have", descr.substr(0, 80)),
         "save booleans, integers, or floats of up to 64 bits");
  }

  Array read_elements(const std::vector<int64_t>& shape, DType type) {
    Array array;
    try {
      array = allocate_array(shape, type, where_);
    } catch (const Error&) {
      fail(fmt::format("claims to hold {}, which is too large", describe_array(type, shape)));
    }
    if (!file_.read(static_cast<char*>(array.data()), array->bytes)) {
      fail(fmt::format("is cut short: {} takes {} bytes, and it has {}", describe_array(type, shape), array->bytes,
                       file_.gcount()),
           "copy or write it again");
    }
    if (file_.peek() != EOF) {
      fail(fmt::format("goes on after its array of {}", describe_array(type, shape)),
           "save one array to a file, and copy it as binary data");
    }
    return array;
  }

  const std::string& path_;
  Location where_;
  std::ifstream file_;
};

}  // namespace

Array load_npy(const std::string& path, const NpyOptions& options, Location where) {
  NpyReader reader(path, where);
  const Array stored = reader.read();
  if (options.dtype.value_or(stored.dtype()) == stored.dtype()) return stored;
  const Array array = reader.converted(stored, *options.dtype);
  const std::string notice = fmt::format("{} holds {}, and is converted to {}", path, fmt::streamed(stored.dtype()),
                                         fmt::streamed(array.dtype()));
  options.notice ? options.notice(notice) : fmt::print(stderr, "taut: {}\n", notice);
  return array;
}

void save_npy(const std::string& path, const Array& array, Location where) {
  require_in_cpu_memory(array, where);
  const std::string_view code = numpy_code(array.dtype());
  if (code.empty()) {
    refuse(where, {.cause = fmt::format("cannot write {}: NumPy has no {}", path, fmt::streamed(array.dtype())),
                   .hint = "cast it to f32"});
  }
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   byte_size(array.dtype()) == 1 ? '|' : '<', code, fmt::join(array.shape(), ", "),
                                   array.shape().size() == 1 ? "," : "");
  // Spaces and a newline fill the header up, so that the elements start at a multiple of 64 bytes.
  constexpr size_t lead = magic.size() + 4;
  header.append(cache_line_bytes - 1 - ((lead + header.size()) % cache_line_bytes), ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  const Array dense = array.is_dense() ? array : array.copy(where);
  const std::string_view elements(static_cast<const char*>(dense.data()), dense->bytes);
  replace_file(path, {magic, version_and_length, header, elements}, where);
}

}  // namespace taut
