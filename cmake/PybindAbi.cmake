# pybind11 shares types only between modules that name the same ABI. Ours take GNU Radio's name, or
# they could not see gr::sync_block.

# conda-forge chooses a name of its own, and sets it for other modules in GrPybind.cmake.
if(EXISTS ${Gnuradio_DIR}/GrPybind.cmake)
  file(READ ${Gnuradio_DIR}/GrPybind.cmake gr_pybind)
  string(REGEX MATCHALL "PYBIND11_(COMPILER_TYPE|STDLIB|BUILD_ABI)=\"[^\"]*\"" abi "${gr_pybind}")
endif()

# Elsewhere an older pybind11 names the compiler's release, although GCC's releases work together.
# The name is then read from GNU Radio's own module.
if(NOT abi)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "from gnuradio.gr import gr_python; print(gr_python.__file__)"
    OUTPUT_VARIABLE gr_module OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(STRINGS ${gr_module} internals REGEX "__pybind11_internals_v" LIMIT_COUNT 1)
  if(internals MATCHES "_cxxabi[0-9]+")
    set(abi "PYBIND11_BUILD_ABI=\"${CMAKE_MATCH_0}\"")
  endif()
endif()
add_compile_definitions(${abi})
