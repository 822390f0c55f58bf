// Where a buffer is declared decides its memory:
//
//   outside the loop over blocks     global
//   inside a loop over threads       local
//   between the two                  local if each thread keeps to its own elements, and otherwise shared
//
// The scopes "shared" and "local" insist on one of those. Buffers that are not live together share their bytes.
#include <fmt/ranges.h>

#include "lower/gpu/alignment.h"
#include "lower/gpu/own_elements.h"
#include "lower/gpu/passes.h"
#include "runtime/limits.h"
#include "schedule/stage_data.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

enum class Level : uint8_t { host, block, thread };

class BufferPlacer {
 public:
  explicit BufferPlacer(const LoopProgram& program) : program_(program) {}

  Stmt placed(const Stmt& stmt, Level level) {
    if (const auto* loop = stmt.as<For>(); loop && is_on_gpu(loop->kind)) {
      return loop->around(placed(loop->body, loop->kind == LoopKind::gpu_blocks ? Level::block : Level::thread));
    }
    const auto* list = stmt.as<Block>();
    if (list && level != Level::host && !list->buffers.empty()) return placed_in_launch(*list, level);
    if (list) std::ranges::for_each(list->buffers, [&](const BufferRef& buffer) { check_global(*buffer); });
    return map_children(stmt, [&](const Stmt& child) { return placed(child, level); });
  }

  void check_global(const Buffer& buffer) const {
    if (buffer.scope != "shared" && buffer.scope != "local") return;
    refuse_buffer(buffer, {.cause = fmt::format("is in the scope \"{}\", but outside the blocks", buffer.scope),
                           .hint = "compute it at the innermost gpu_blocks of its reader, and give it gpu_threads"});
  }

 private:
  [[noreturn]] void refuse_buffer(const Buffer& buffer, Refusal refusal) const {
    const std::vector<const StageData*> stages = program_.source.schedule->in_order();
    const StageData* owner = nullptr;  // The states of a stage are named after it.
    for (const StageData* stage : stages) {
      const bool is_closer = !owner || stage->name().size() > owner->name().size();
      if (is_closer && buffer.name.starts_with(stage->name())) owner = stage;
    }
    refusal.cause = buffer.name + " " + refusal.cause;
    refuse(owner ? owner->computed.where : Location(), refusal);
  }

  int64_t most_elements(const Buffer& buffer) const {
    const Wide most = Facts().constant_bounds(buffer.elements).max;
    if (buffer.elements->op == Op::constant || most < max_size_var) return static_cast<int64_t>(most);
    refuse_buffer(buffer,
                  {.cause = fmt::format("has {} elements, and inside a block that needs a bound", buffer.elements),
                   .hint = "compute it at root, or at a loop that reads a fixed number of its elements"});
  }

  Stmt placed_in_launch(const Block& list, Level level) {
    const size_t outer_count = live_.size();
    std::vector<Stmt> statements = list.statements;
    std::vector<BufferRef> buffers;
    std::vector<std::vector<Lifetime>> beginning(statements.size());
    for (const Lifetime& lifetime : lifetimes(list)) beginning[lifetime.first].push_back(lifetime);
    std::vector<size_t> ends;  // Of those that this block has added to `live_`.
    for (size_t k = 0; k < statements.size(); ++k) {
      for (const auto& [buffer, first, last] : beginning[k]) {
        const std::span users = std::span(statements).subspan(first, last + 1 - first);
        buffers.push_back(live_.emplace_back(moved_to_its_memory(buffer, users, level)));
        ends.push_back(last);
        check_capacity(*buffers.back());
      }
      statements[k] = placed(statements[k], level);
      for (size_t n = ends.size(); n-- > 0;) {
        if (ends[n] > k) continue;
        ends.erase(ends.begin() + static_cast<int64_t>(n));
        live_.erase(live_.begin() + static_cast<int64_t>(outer_count + n));
      }
    }
    return block(std::move(statements), std::move(buffers));
  }

  // Gives the buffer that takes its place, and has the statements use that.
  BufferRef moved_to_its_memory(const BufferRef& old, std::span<Stmt> users, Level level) const {
    const bool may_be_own = level == Level::block && old->scope != "shared";
    const std::optional<OwnElements> own =
        may_be_own ? own_elements(Block{std::vector(users.begin(), users.end())}, old) : std::nullopt;
    const auto buffer = new_buffer(old->name, old->type, integer(own ? own->count : most_elements(*old)));
    buffer->memory = own || level == Level::thread ? Memory::local : Memory::shared;
    if (buffer->memory == Memory::shared) buffer->shared_offset = first_gap(*buffer, old->alignment);
    check_scope(*old, buffer->memory);

    const auto moved = [&](const Expr& original, const Expr& e) {
      if (e->op != Op::load || e->symbol != old) return e;
      return load(buffer, own ? integer(own->places.at(offset_of(original))) : offset_of(e), guard_of(e));
    };
    for (Stmt& user : users) user = rewrite_expressions(user, {moved, [](const Expr& e) { return !e->has_data; }});
    return buffer;
  }

  void check_scope(const Buffer& buffer, Memory memory) const {
    if (buffer.scope == "shared" && memory != Memory::shared) {
      refuse_buffer(buffer,
                    {.cause = "is in the scope \"shared\", but each thread would compute all of it",
                     .hint = "compute it outside the gpu_threads of its reader, and give it threads of its own"});
    }
    if (buffer.scope == "local" && memory != Memory::local) {
      refuse_buffer(buffer, {.cause = "is in the scope \"local\", but its elements do not each stay with one thread",
                             .hint = "give it and its readers the same threads and unroll their other loops, compute "
                                     "it inside the threads, or use the scope \"shared\""});
    }
  }

  int64_t first_gap(const Buffer& buffer, int64_t alignment) const {
    alignment = std::max(alignment, widest_access_bytes);
    std::vector<BufferRef> taken = live_;
    std::ranges::sort(taken, {}, [](const BufferRef& other) { return other->shared_offset; });
    int64_t offset = 0;
    for (const BufferRef& other : taken) {
      if (other->memory != Memory::shared || offset + constant_bytes(buffer) <= other->shared_offset) continue;
      const int64_t end = other->shared_offset + constant_bytes(*other);
      offset = std::max(offset, (end + alignment - 1) / alignment * alignment);
    }
    return offset;
  }

  void check_capacity(const Buffer& newest) const {
    const bool is_shared = newest.memory == Memory::shared;
    int64_t bytes = 0;
    std::vector<std::string> lines;
    for (const BufferRef& buffer : live_) {
      if (buffer->memory != newest.memory) continue;
      bytes = is_shared ? std::max(bytes, buffer->shared_offset + constant_bytes(*buffer))
                        : bytes + constant_bytes(*buffer);
      lines.push_back(fmt::format("{}: {} bytes", buffer->name, constant_bytes(*buffer)));
    }
    if (bytes <= (is_shared ? program_.gpu.shared_bytes : max_thread_bytes)) return;
    const std::string limit = is_shared ? fmt::format("a block of sm_{} has {} of shared memory", program_.gpu.number,
                                                      program_.gpu.shared_bytes)
                                        : fmt::format("a thread has {} of local memory", max_thread_bytes);
    refuse_buffer(newest, {fmt::format("makes {} bytes live together, and {}", bytes, limit),
                           fmt::to_string(fmt::join(lines, "\n  ")), "compute it in smaller tiles, or at root"});
  }

  const LoopProgram& program_;
  std::vector<BufferRef> live_;
};

}  // namespace

Stmt place_buffers(const Stmt& root, const LoopProgram& program) {
  BufferPlacer placer(program);
  for (const BufferRef& buffer : effects_of(root).writes) placer.check_global(*buffer);
  return placer.placed(root, Level::host);
}

}  // namespace taut::detail
