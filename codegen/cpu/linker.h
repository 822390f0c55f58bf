// Loads object files into this process.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace taut::detail {

using SymbolTable = std::map<std::string, void*>;

// Links objects against one another, the imports and the C library, and gives the address of one of their symbols. The
// code is freed with the last copy of that pointer. It can name the functions in the file that `perf` looks for.
std::shared_ptr<void> link_objects(const std::vector<std::string>& objects, const SymbolTable& imports,
                                   const std::string& symbol, bool tells_perf);

}  // namespace taut::detail
