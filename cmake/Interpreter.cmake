# The python3 first on PATH may not be the one that has GNU Radio, so look for the one that does.
function(imports_gnuradio result candidate)
  execute_process(COMMAND ${candidate} -c "import gnuradio.gr" RESULT_VARIABLE status
                  OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(ENABLE_GNURADIO AND ENABLE_PYTHON)
  find_program(Python_EXECUTABLE python3 VALIDATOR imports_gnuradio REQUIRED)
endif()

# A process has one libstdc++, and in Python another module may be first to load it. So the one that
# Python finds by itself must be GCC 16's, which is the first to have this symbol.
function(warn_of_old_libstdcxx)
  set(symbol _ZNSt8__detail11__wait_implEPKvRNS_16__wait_args_baseE)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import ctypes; ctypes.CDLL('libstdc++.so.6')['${symbol}']"
    ERROR_VARIABLE complaint)
  if(complaint MATCHES "undefined symbol")
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6
                    OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(REAL_PATH ${library} library)
    cmake_path(GET library PARENT_PATH folder)
    message(WARNING "${Python_EXECUTABLE} loads a libstdc++ older than GCC 16's, so importing "
                    "pulsecomp may fail. Before you run it: export LD_LIBRARY_PATH=${folder}")
  endif()
endfunction()
