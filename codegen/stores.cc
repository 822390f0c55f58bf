#include "codegen/stores.h"

#include <variant>

#include "codegen/convert.h"
#include "codegen/shuffles.h"
#include "lower/bundles.h"

namespace taut::detail {
namespace {

class StoreEmitter {
 public:
  StoreEmitter(Builder& b, const Scope& scope) : b_(b), scope_(scope), emit_(b, scope) {}

  void emit(const Store& store) {
    const bool has_lanes = !scope_.lane.empty();
    if (has_lanes) load_bundles(store.values);
    Values values;
    for (const Expr& value : store.values) values.push_back(emit_(value));

    // Every address is known before anything is written.
    std::vector<std::variant<Write, std::pair<MemoryAccess, Value*>>> steps;
    auto value = values.begin();
    for (const Bundle& bundle :
         bundles_in_order(store.targets, has_lanes ? scope_.lane[0] : integer(0), scope_.lanes)) {
      if (bundle.size() == 1 && !(store.streams && is_contiguous(bundle[0]))) {
        steps.emplace_back(std::pair(emit_.access(bundle[0]), *value++));
        continue;
      }
      Values columns;
      for (const Expr& target : bundle) columns.push_back(to_memory(b_, *value++, target->type));
      llvm::append_range(steps, writes_of_columns(b_, tile_of(bundle), columns));
    }

    std::vector<Write> streams;
    for (const auto& step : steps) {
      if (const auto* write = std::get_if<Write>(&step)) {
        store.streams ? streams.push_back(*write) : emit_write(b_, *write);
      } else {
        emit_store(b_, std::get<1>(step).first, std::get<1>(step).second);
      }
    }
    if (!streams.empty()) emit_streams(b_, streams);
  }

 private:
  void load_bundles(const std::vector<Expr>& roots) {
    for (const Bundle& bundle : bundles_of_loads(roots, scope_.lane[0], scope_.lanes)) {
      for (const auto& [load, column] : llvm::zip(bundle, load_columns(b_, tile_of(bundle)))) {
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
