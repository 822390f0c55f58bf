// A definition is built, and then frozen.
//
// Its shape and formula are final at once. But which of the stages in an operator's body is the result, and so takes
// the operator's name, is known only when the body returns:
//
//   define_operator("norm", {x}, {}, [&] { squares = compute(...); return last = compute(...); })
//
// The result cannot be a renamed copy, because the user may go on to schedule `last`. So what a thread defines while
// it has a Drafts open stays its own to label. All else is frozen: there is no other way to a mutable Definition.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace taut::detail {

struct TypedOperation;

// The definitions that this thread makes during the life of this object. These nest: an inner one hands its
// definitions on to the outer.
class Drafts {
 public:
  // Given a place, each definition and each check in it is made there, whatever line of C++ has asked for it.
  explicit Drafts(Location place = {});
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts();

  // For `define` alone, before anything is derived from the formula.
  static void admit(Definition& definition);

  bool contains(const Tensor& tensor) const;

  // These take a tensor that it contains.
  bool has_default_name(const Tensor& tensor) const;
  void rename(const Tensor& tensor, const std::string& name);
  void set_operation(const Tensor& tensor, TypedOperation operation);

 private:
  struct Draft {
    Definition* definition;  // It is reached only through a Tensor, which keeps it alive.
    bool has_default_name;
  };

  Drafts* outer_;
  Location place_;
  std::unordered_map<int64_t, Draft> drafts_;  // By the definition's id.
};

// "compute@12": the line tells one unnamed tensor from another in errors and reports. Without a line, "compute".
std::string default_name(std::string_view kind, Location where);

}  // namespace taut::detail
