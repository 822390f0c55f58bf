// The buffers of a plan, and where each read finds its element.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "bound/plan.h"
#include "lower/ir.h"

namespace taut::detail {

class BufferMap {
 public:
  // `given` has the buffers of the inputs and outputs.
  BufferMap(const Plan& plan, const std::unordered_map<Tensor, BufferRef>& given);

  // One per result.
  const std::vector<BufferRef>& of(const Realization& realization) const { return buffers_.at(&realization); }
  // Those of them that the program allocates.
  std::vector<BufferRef> own_buffers(const Realization& realization) const;
  // The realization whose buffer it is. Null for any other buffer.
  const Realization* owner(const BufferRef& buffer) const;

  // The element of one result at an offset of the realization's region.
  Expr element(const Realization& realization, int result, const Expr& offset, const Expr& guard = boolean(true)) const;
  // One result as a whole, as an extern stage takes it.
  StridedWindow whole(const Realization& realization, int result) const;

  // Whether some region holds what it reads. None need if it never happens.
  bool is_served(const Access& access) const { return loads_.contains(&access); }
  // Turns reads into loads: in an extent or a guard of a nest, or in its values and offset.
  Expr in_control(const Nest& nest, const Expr& e) const { return to_loads(nest, e, {e})[0]; }
  std::vector<Expr> in_body(const Nest& nest, const std::vector<Expr>& exprs) const {
    return to_loads(nest, {}, exprs);
  }

 private:
  Expr for_result(const Realization& realization, int result, const Expr& e) const;
  std::vector<Expr> to_loads(const Nest& nest, const Expr& within, const std::vector<Expr>& exprs) const;

  const ArgumentViews& views_;
  std::unordered_map<const Realization*, std::vector<BufferRef>> buffers_;
  std::unordered_map<BufferRef, const Realization*> owners_;
  std::unordered_map<const Access*, Expr> loads_;
};

}  // namespace taut::detail
