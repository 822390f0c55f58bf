// All that the programs in this folder share.
#pragma once

#include <taut/taut.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sstream>

inline void expect(bool holds, taut::Location where = taut::Location::current()) {
  if (holds) return;
  std::cerr << where.file_name() << ':' << where.line() << ": failed\n";
  std::exit(1);
}

template <class Action>
bool is_refused(const Action& action) {
  try {
    action();
  } catch (const taut::Error&) {
    return true;
  }
  return false;
}

template <class Printable>
bool prints(const Printable& value) {
  return !(std::ostringstream() << value).str().empty();
}

template <class T>
taut::Array array(const taut::Shape& shape, const std::vector<T>& values) {
  const taut::Array result(shape, taut::dtype_of<T>());
  std::ranges::copy(values, result.values<T>().begin());
  return result;
}

// Of a tensor that depends on constants alone.
inline bool holds(const taut::Tensor& tensor, const std::vector<double>& expected) {
  const taut::Tensor wide = taut::op::cast(tensor, taut::DType::f64);
  const taut::Array out(wide.shape(), wide.dtype());
  taut::build(taut::Schedule({wide}), {wide})(out);
  return std::ranges::equal(out.values<double>(), expected, [](double a, double b) { return std::abs(a - b) < 1e-3; });
}
