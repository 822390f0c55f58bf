#include "codegen/cpu/linker.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>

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

}  // namespace

std::shared_ptr<void> link_objects(const std::vector<std::string>& objects, const SymbolTable& imports,
                                   const std::string& symbol) {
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
  return {jit, value_of(jit->lookup(symbol)).toPtr<void*>()};
}

}  // namespace taut::detail
