// NumPy's .npy files. docs/models.md lists what is read.
#pragma once

#include <taut/array.h>

#include <functional>
#include <optional>
#include <string>

#pragma GCC visibility push(default)
namespace taut {

/// For `load_npy`.
struct NpyOptions {
  /// The type wanted. Integers and booleans convert to one another, and so do f32 and f64; a value that does not
  /// fit is an Error.
  std::optional<DType> dtype = {};
  /// Is told of a conversion. By default the notice goes to stderr.
  std::function<void(const std::string& text)> notice = {};
};

/// Reads a file of any version, byte order and axis order.
Array load_npy(const std::string& path, const NpyOptions& options = {}, Location where = Location::current());

/// Writes the whole file, or else leaves what was there. NumPy has no bf16.
void save_npy(const std::string& path, const Array& array, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
