// How the importer says what is wrong with a model.
#pragma once

#include <taut/error.h>

#include <functional>
#include <string>
#include <vector>

#include "runtime/refuse.h"

namespace taut::detail {

// Thrown for what is right as ONNX, but what Taut lacks. A Converter of the user's own may be the way out.
class UnsupportedOnnx : public Error {
 public:
  using Error::Error;
};

// What is wrong with one part of a model, as one line of a longer message.
struct OnnxFault {
  std::string text;
  bool is_unsupported = false;
};

// "part: cause; state". The error's hint and its line of C++ are left out: they mean nothing to the user of a model.
// An InternalError is not the model's fault, and is thrown again.
OnnxFault fault_in(const std::string& part, const Error& error);

// The place of the Error is the model's file.
[[noreturn]] void refuse_model(const std::string& path, const Refusal& refusal);
// The same, with a line for each of the first few faults.
[[noreturn]] void refuse_faults(const std::string& path, const std::vector<OnnxFault>& faults);

using Notice = std::function<void(const std::string& text)>;

}  // namespace taut::detail
