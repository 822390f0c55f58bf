# Checks what the shared libraries show: the public API, the C interface, and the few functions that are listed here.
# Run as: cmake -DROOT=<repository> -DNM=nm -DLIBRARY=<file> -P symbols.cmake
cmake_minimum_required(VERSION 3.25)

# What the public headers call, then what libtaut_importer does, and then what the Python package does.
set(seam refuse_null_handle "Handle<.*" KnownElements::of needs_of reading_stored "number_at(_sizes)?" shape_at define_named
  "OpenSizes::~?OpenSizes" export_chain to_plan constant_sharing build_model_kernel stop_if_interrupted "NoFork::~?NoFork"
  tune_kernels tune_session trial_timer tuned_cpu threads_granted plan_chunks
  signature_of run_on_views output_extents "Interruptible::~?Interruptible" python_lines save_for_pickle restore_from_pickle)
list(JOIN seam "|" seam)

file(GLOB headers ${ROOT}/include/taut/*.h ${ROOT}/runtime/abi.h ${ROOT}/runtime/exported.h)
foreach(header ${headers})
  file(READ ${header} text)
  string(APPEND declared "${text}")
endforeach()

execute_process(COMMAND ${NM} --dynamic --defined-only --demangle --just-symbols ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "\\[abi:cxx11]|typeinfo name for |typeinfo for |vtable for " "" symbols "${symbols}")
string(REGEX REPLACE "(::operator|\\()[^\n]*" "" symbols "${symbols}")
string(REGEX MATCHALL "[^\n]+" symbols "${symbols}")
if(NOT symbols)
  message(FATAL_ERROR "${LIBRARY} shows nothing")
endif()

foreach(symbol ${symbols})
  string(REGEX MATCH "[A-Za-z0-9_]+$" name "${symbol}")
  if(NOT symbol MATCHES "^taut::detail::(${seam})$" AND
     (NOT symbol MATCHES "^taut" OR symbol MATCHES "^taut::detail" OR NOT declared MATCHES "[ *&]${name}[ (;]"))
    message(SEND_ERROR "${LIBRARY} shows ${symbol}")
  endif()
endforeach()
