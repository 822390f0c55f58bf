// A Store has several targets where lowering has fused the statements of an unrolled loop. Targets that lie side by
// side are a bundle, and are written as whole rows. With `i` for the lane:
//
//   b[2*i] = x[i]; b[2*i + 1] = y[i]      becomes      b[0..2*lanes] = interleave(x, y)
//
// The loads in the values are bundled in the same way, which together makes a transpose.
#include "codegen/stores.h"

#include <variant>

#include "codegen/convert.h"
#include "codegen/dot_products.h"
#include "codegen/shuffles.h"
#include "lower/bundles.h"
#include "runtime/exhaustive.h"

namespace taut::detail {
namespace {

// A target that is in no bundle, for which access.cc chooses the instructions.
struct SingleStore {
  MemoryAccess access;
  Value* value;
};
using PendingStore = std::variant<SingleStore, VectorWrite>;

bool streams(const Store& store) { return store.mode == Store::Mode::streamed; }

class StoreEmitter {
 public:
  StoreEmitter(Builder& b, const Scope& scope) : b_(b), scope_(scope), emit_(b, scope) {}

  // Every value and every address is known before anything is written.
  void emit(const Store& store) {
    if (!scope_.lane.empty()) {
      load_bundles(store.values);
      gather_bundles(store.values);
      define_dot_products(b_, scope_, emit_, store.values);
    }
    Values values;
    for (const Expr& value : store.values) values.push_back(emit_(value));

    std::vector<VectorWrite> streamed;
    for (const PendingStore& pending : prepare(store, values)) {
      match(
          pending, [&](const SingleStore& single) { emit_store(b_, single.access, single.value); },
          [&](const VectorWrite& write) { streams(store) ? streamed.push_back(write) : emit_write(b_, write); });
    }
    if (!streamed.empty()) emit_streams(b_, streamed);
  }

 private:
  // `values` has one for each target.
  std::vector<PendingStore> prepare(const Store& store, const Values& values) {
    const Expr lane = scope_.lane.empty() ? integer(0) : scope_.lane[0];
    std::vector<PendingStore> pending;
    auto value = values.begin();
    for (const Bundle& bundle : bundles_in_order(store.targets, lane, scope_.lanes)) {
      const bool is_whole_vectors = bundle.size() > 1 || (streams(store) && is_contiguous(bundle[0]));
      if (!is_whole_vectors) {
        pending.emplace_back(SingleStore{.access = emit_.access(bundle[0]), .value = *value++});
        continue;
      }
      Values columns;
      for (const Expr& target : bundle) columns.push_back(to_memory(b_, *value++, target->type));
      llvm::append_range(pending, writes_of_columns(b_, tile_of(bundle), columns));
    }
    return pending;
  }

  // Gives the bundled loads their values ahead of the expressions that use them.
  void load_bundles(const std::vector<Expr>& roots) {
    for (const Bundle& bundle : bundles_of_loads(roots, scope_.lane[0], scope_.lanes)) {
      for (const auto& [load, column] : llvm::zip(bundle, load_columns(b_, tile_of(bundle)))) {
        emit_.define(load, from_memory(b_, column, load->type));
      }
    }
  }

  // The same for neighbouring entries of a table, which take one load for each lane between them.
  void gather_bundles(const std::vector<Expr>& roots) {
    for (const Bundle& bundle : bundles_of_lookups(roots, scope_.lane[0], scope_.lanes, piece_bits / 8)) {
      // Two gather instructions are as fast.
      if (bundle.size() == 2 && b_.instructions().gather && byte_size(bundle[0]->type) >= 4) continue;
      const MemoryAccess first = emit_.access(bundle[0]);
      if (first.offsets == nullptr) continue;
      for (const auto& [load, column] : llvm::zip(bundle, gather_columns(b_, first, bundle.size()))) {
        emit_.define(load, from_memory(b_, column, load->type));
      }
    }
  }

  bool is_contiguous(const Expr& access) const {
    const std::optional<Strided> strided = scope_.lane.empty() ? std::nullopt : as_strided(access, scope_.lane[0]);
    return strided && strided->stride.as_int() == 1;
  }

  Tile tile_of(const Bundle& bundle) {
    const Strided first = as_strided(bundle[0], scope_.lane[0]).value_or(Strided{});
    return {.element = b_.memory_type(first.buffer->type),
            .base = emit_.access(bundle[0]).base,
            .stride = emit_(first.stride),
            .columns = static_cast<unsigned>(bundle.size()),
            .lanes = scope_.lanes};
  }

  Builder& b_;
  const Scope& scope_;
  ExpressionEmitter emit_;
};

}  // namespace

void emit_store(Builder& b, const Scope& scope, const Store& store) { StoreEmitter(b, scope).emit(store); }

}  // namespace taut::detail
