# A GPU made of software, for machines without one. Preloaded, it replaces the CUDA runtime and
# cuFFT, and the engine's kernels with the same source compiled as plain C++.
if(NOT ENABLE_CUDA)
  return()
endif()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/*.cu)
foreach(kernel ${kernels})
  cmake_path(GET kernel STEM name)
  set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${name}_kernels.cpp)
  file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"device.h\"\n#include \"${kernel}\"\n")
  list(APPEND wrappers ${wrapper})
endforeach()

find_package(Boost CONFIG REQUIRED COMPONENTS context)
add_library(cuda_emulator SHARED threads.cpp streams.cpp capture.cpp runtime.cpp cufft.cpp
                                 ${wrappers})
target_include_directories(cuda_emulator PRIVATE . ${PROJECT_SOURCE_DIR}/include
                                                 ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(cuda_emulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(cuda_emulator PRIVATE -O1 -Wno-unknown-pragmas -fno-strict-aliasing
                       -fno-sanitize=all) # The sanitizers cannot follow its fibers.
target_link_libraries(cuda_emulator PRIVATE Boost::context PkgConfig::FFTW)
