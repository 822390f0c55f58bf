#include <fmt/format.h>
#include <fmt/ostream.h>
#include <taut/npy.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>
#include <utility>

#include "runtime/array.h"
#include "runtime/files.h"
#include "runtime/refuse.h"

namespace taut {

using namespace detail;

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t max_header_bytes = size_t{1} << 20;
// By DType.
constexpr std::array<std::string_view, 13> type_codes{"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                      "u4", "u8", "f2", "",   "f4", "f8"};

// The entries of a Python dict, as text without spaces. A value may be a tuple or a list.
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
    if (!shape || descr.size() < 2 || (order != "True" && order != "False") || entries.size() != 3) {
      fail("has a damaged header", "write it again with numpy.save");
    }
    const Array array = read_elements(*shape, type_of(descr));
    const std::span bytes(static_cast<char*>(array.data()), array->bytes);
    const int width = byte_size(array.dtype());
    for (auto at = bytes.begin(); descr[0] == '>' && at != bytes.end(); at += width) std::reverse(at, at + width);
    if (array.dtype() == DType::boolean) std::ranges::replace_if(bytes, std::identity(), 1);
    return order == "True" ? in_row_major_order(array, where_) : array;
  }

  Array converted(const Array& from, DType type) const {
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
    const std::string field = next(version == 1 ? 2 : 4);
    size_t length = 0;
    std::memcpy(&length, field.data(), field.size());
    if (length > max_header_bytes) fail(fmt::format("has a header above the limit of {} bytes", max_header_bytes));
    return next(length);
  }

  DType type_of(const std::string& descr) const {
    const std::string code = descr.substr(std::string_view("<>|=").find(descr[0]) == std::string_view::npos ? 0 : 1);
    const auto* found = std::ranges::find(type_codes, code);
    if (found == type_codes.end()) {
      fail(fmt::format("holds elements of the type {}, which Taut does not have", descr.substr(0, 80)),
           "save booleans, integers, or floats of up to 64 bits");
    }
    return static_cast<DType>(found - type_codes.begin());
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
  const std::string_view code = type_codes.at(static_cast<size_t>(array.dtype()));
  if (code.empty()) refuse(where, {.cause = "cannot write " + path + ": NumPy has no bf16", .hint = "cast it to f32"});
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   byte_size(array.dtype()) == 1 ? '|' : '<', code, fmt::join(array.shape(), ", "),
                                   array.shape().size() == 1 ? "," : "");
  constexpr size_t lead = magic.size() + 4;
  header.append(cache_line_bytes - 1 - ((lead + header.size()) % cache_line_bytes), ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  const std::string_view elements(static_cast<const char*>(array.data()), array->bytes);
  replace_file(path, {magic, version_and_length, header, elements}, where);
}

}  // namespace taut
