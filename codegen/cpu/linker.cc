#include "codegen/cpu/linker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Object/SymbolSize.h>
#include <unistd.h>

#include "runtime/fork.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

namespace orc = llvm::orc;

void expect_linked(llvm::Error error) {
  if (error) internal_error(llvm::toString(std::move(error)));
}

template <class T>
T value_of(llvm::Expected<T> result) {
  expect_linked(result.takeError());
  return std::move(*result);
}

// Compiled code calls libm, libc under it, and libgcc's helpers for f16. They are asked for by name, because they are
// not among the process's global symbols when Taut is part of a plug-in.
void add_system_libraries(orc::JITDylib& code) {
  static const std::array handles{dlopen("libm.so.6", RTLD_LAZY | RTLD_LOCAL),
                                  dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_LOCAL)};
  for (void* handle : handles) {
    if (handle == nullptr) internal_error("libm or libgcc_s is not loaded");
    code.addGenerator(std::make_unique<orc::DynamicLibrarySearchGenerator>(llvm::sys::DynamicLibrary(handle), '\0'));
  }
}

// "ADDRESS SIZE NAME" for each function. The linker knows only the global ones, and the others lie in their section.
std::string perf_lines(orc::LLJIT& jit, const std::vector<std::string>& objects) {
  using llvm::object::SymbolRef;
  std::string lines;
  for (const std::string& bytes : objects) {
    const auto object = value_of(llvm::object::ObjectFile::createObjectFile({bytes, ""}));
    auto functions = llvm::object::computeSymbolSizes(*object);
    std::erase_if(functions,
                  [](const auto& entry) { return value_of(entry.first.getType()) != SymbolRef::ST_Function; });
    uint64_t section = 0;
    for (const auto& [function, size] : functions) {
      if ((value_of(function.getFlags()) & SymbolRef::SF_Global) == 0) continue;
      section = value_of(jit.lookup(value_of(function.getName()))).getValue() - value_of(function.getValue());
    }
    for (const auto& [function, size] : functions) {
      lines += fmt::format("{:x} {:x} {}\n", section + value_of(function.getValue()), size,
                           value_of(function.getName()).str());
    }
  }
  return lines;
}

// Anyone may write to that folder, so a link there is not followed.
void append_to_perf_map(const std::string& lines) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  std::ignore = write(file, lines.data(), lines.size());
  close(file);
}

}  // namespace

std::shared_ptr<void> link_objects(const std::vector<std::string>& objects, const SymbolTable& imports,
                                   const std::string& symbol, bool tells_perf) {
  // Each kernel has a linker of its own, so that kernels share nothing and leave nothing behind.
  orc::LLJITBuilder builder;
  builder.setPlatformSetUp(orc::setUpInactivePlatform).setLinkProcessSymbolsByDefault(false);
  const std::shared_ptr<orc::LLJIT> jit(value_of(builder.create()).release(), [](const orc::LLJIT* done) {
    const NoFork no_fork;
    delete done;
  });
  orc::SymbolMap addresses;
  for (const auto& [name, address] : imports) {
    addresses[jit->mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Callable};
  }
  expect_linked(jit->getMainJITDylib().define(orc::absoluteSymbols(std::move(addresses))));
  add_system_libraries(jit->getMainJITDylib());
  for (const std::string& object : objects) {
    expect_linked(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  }
  void* address = value_of(jit->lookup(symbol)).toPtr<void*>();
  if (tells_perf) append_to_perf_map(perf_lines(*jit, objects));
  return {jit, address};
}

}  // namespace taut::detail
