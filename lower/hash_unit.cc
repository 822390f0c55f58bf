// The structural hash of a unit. The unit is written out as a list of numbers in which each variable, buffer and check
// is numbered by its first appearance, so that units which differ only in names give the same list:
//
//   for i in 0..n: B[i] = A[i] + 1     and     for j in 0..m: D[j] = C[j] + 1
//   are both                                   for v1 in 0..v0: b0[v1] = b1[v1] + 1
//
// Units with one hash share their code, so the list must hold everything that code generation looks at. The form of
// a statement must also hold all that a pass looks at, such as the sizes of its buffers.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lower/unit.h"
#include "lower/visit.h"

namespace taut::detail {
namespace {

class UnitWriter {
 public:
  UnitWriter(Unit& unit, std::vector<Label>& labels, StatementForm* form = nullptr)
      : unit_(unit), labels_(labels), form_(form) {}

  std::vector<int64_t> words() && {
    write_parameters(unit_.variables, unit_.buffers);
    write(unit_.is_task(), unit_.launch.has_value());
    if (unit_.launch) write_symbol(*unit_.launch->block->symbol);
    if (unit_.is_task()) write_expressions({unit_.begin, unit_.end});
    write(unit_.slots.size());
    for (const MemorySlot& slot : unit_.slots) {
      write(slot.kind, slot.alignment);
      write_expressions({slot.bytes});
      if (slot.kind == MemorySlot::Kind::scratch) write_label(*slot.first_buffer, slot.first_buffer->name);
    }
    write_statement(unit_.body);
    return std::move(words_);
  }

 private:
  void write(auto... numbers) { (words_.push_back(static_cast<int64_t>(numbers)), ...); }

  void write_symbol(const Symbol& symbol) { write(symbols_.try_emplace(&symbol, symbols_.size()).first->second); }

  void write_buffer(const BufferRef& buffer) {
    const bool is_new = !symbols_.contains(buffer.get());
    write_symbol(*buffer);
    write(buffer->type, buffer->is_aligned, buffer->memory, buffer->has_small_weights);
    if (buffer->memory != Memory::global) write(buffer->shared_offset, buffer->elements->payload);
    if (!form_ || !is_new) return;
    form_->symbols.push_back(buffer);
    write(buffer->alignment, std::hash<std::string>()(buffer->scope));
    write_expressions({buffer->elements, buffer->skew, buffer->origin});
    write_expressions(buffer->strides);
  }

  void write_stage(int stage) {
    if (!form_) return write(stage);
    const auto position = std::ranges::find(form_->stages, stage) - form_->stages.begin();
    if (position == std::ssize(form_->stages)) form_->stages.push_back(stage);
    write(position);
  }

  void write_label(const Symbol& symbol, const auto& label) {
    const auto [entry, is_new] = unit_.label_numbers.try_emplace(&symbol, labels_.size());
    if (is_new) labels_.emplace_back(label);
    write(entry->second);
  }

  void write_parameters(const std::vector<const Node*>& variables, const std::vector<BufferRef>& buffers) {
    write(variables.size(), buffers.size());
    for (const Node* variable : variables) write_symbol(*variable->symbol);
    for (const BufferRef& buffer : buffers) write_buffer(buffer);
  }

  // A node refers to its operands by their places in the list, so what is shared is written once.
  void write_expressions(const std::vector<Expr>& roots) {
    const std::vector<Expr> nodes = post_order(roots);
    std::unordered_map<Expr, size_t> places;
    write(nodes.size(), roots.size());
    for (const Expr& e : nodes) {
      places.emplace(e, places.size());
      write(e->op, e->type, e->payload, e->operands.size());
      for (const Expr& operand : e->operands) write(places.at(operand));
      if (e->op == Op::check) {
        if (form_ && !unit_.label_numbers.contains(e->symbol.get())) form_->symbols.push_back(e->symbol);
        write_label(*e->symbol, e->as<Check>().failure);
      } else if (form_ && e->op == Op::load) {
        write_buffer(buffer_of(e));
      } else if (e->op == Op::call) {
        write(e->symbol->name.size());
        for (const char letter : e->symbol->name) write(letter);
      } else if (e->symbol) {
        // In a form, a variable that is not the statement's own must be the very same.
        const bool is_given = form_ && !symbols_.contains(e->symbol.get());
        is_given ? write(-1, e->symbol->id) : write_symbol(*e->symbol);
      }
    }
    for (const Expr& root : roots) write(places.at(root));
    unit_.size += std::ssize(nodes);
  }

  void write_operands(const std::vector<StridedWindow>& operands) {
    write(operands.size());
    for (const StridedWindow& operand : operands) {
      write_buffer(operand.buffer);
      write(operand.extents.size());
    }
  }

  void write_statement(const Stmt& stmt) {
    if (stmt.empty()) return write(-1);
    ++unit_.size;
    write(stmt.node().kind.index());
    // What a kind has beside its expressions and its children.
    match(
        stmt.node().kind,
        [&](const For& loop) {
          write_symbol(*loop.variable->symbol);
          write(loop.kind);
        },
        [&](const Rounds& rounds) { write_symbol(*rounds.variable->symbol); },  //
        [&](const Let& let) { write_symbol(*let.variable->symbol); },           //
        [](const If&) {},                                                       //
        [&](const Store& store) { write(store.mode); },                         //
        [&](const Sync& sync) { write(sync.kind, sync.pending); },              //
        [&](const WarpCall& call) { write(call.kind); },                        //
        [&](const Prefetch& hint) {
          write_buffer(hint.buffer);
          write(hint.is_for_writing);
        },
        [](const Evaluate&) {},  //
        [&](const Block& list) {
          write(list.statements.size(), list.buffers.size());
          for (const BufferRef& buffer : list.buffers) write_buffer(buffer);
        },
        [&](const Produce& stage) { write_stage(stage.stage); },  //
        [&](const Count& count) { write_stage(count.stage); },
        [&](const CallRoutine& call) {
          write(call.routine);
          write_operands(call.inputs);
          write_operands(call.outputs);
        },
        [&](const Allocate& allocate) {
          write_buffer(allocate.buffer);
          write(allocate.slot);
        },
        [&](const CallUnit& call) {
          write(call.unit->hash[0], call.unit->hash[1], call.first_label);
          write_parameters(call.arguments.variables, call.arguments.buffers());
        });
    write_expressions(expressions_of(stmt));
    for (const Stmt& child : children_of(stmt)) write_statement(child);
  }

  Unit& unit_;
  std::vector<Label>& labels_;
  StatementForm* form_;
  std::unordered_map<const Symbol*, size_t> symbols_;
  std::vector<int64_t> words_;
};

UnitHash hash_of(const std::vector<int64_t>& words) {
  const XXH128_hash_t hash = XXH3_128bits(words.data(), words.size() * sizeof(int64_t));
  return {hash.high64, hash.low64};
}

}  // namespace

void hash_unit(Unit& unit, std::vector<Label>& labels) { unit.hash = hash_of(UnitWriter(unit, labels).words()); }

StatementForm form_of(const Stmt& stmt) {
  Unit unit{.name = {}, .body = stmt};
  std::vector<Label> labels;
  StatementForm form;
  form.hash = hash_of(UnitWriter(unit, labels, &form).words());
  return form;
}

}  // namespace taut::detail
