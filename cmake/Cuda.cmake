# Turns CUDA on where there is a toolkit, and picks the architectures to build for.
find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(CMAKE_CUDA_COMPILER)
  set(have_nvcc ON)
else()
  set(have_nvcc OFF)
endif()
option(ENABLE_CUDA "Build the CUDA backend" ${have_nvcc})

# Each nvcc refuses a GCC that is newer than itself: CUDA 13.0 stops at 15, and 11.8 at 11.
function(nvcc_accepts result)
  list(TRANSFORM ARGN PREPEND -ccbin=)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} ${ARGN} -E -x cu /dev/null
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Leaves the user's choice, or nvcc's own if that works. Otherwise takes the newest that does.
function(choose_cuda_host_compiler)
  if(CMAKE_CUDA_HOST_COMPILER OR DEFINED ENV{CUDAHOSTCXX} OR NOT CMAKE_CUDA_COMPILER)
    return()
  endif()
  set(default_works TRUE)
  nvcc_accepts(default_works)
  if(default_works)
    return()
  endif()
  find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12 g++-11 g++
               VALIDATOR nvcc_accepts)
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    message(FATAL_ERROR
      "${CMAKE_CUDA_COMPILER} accepts no g++ that was found. Install an older one beside GCC 16, "
      "such as g++-12, or name one in CUDAHOSTCXX. -DENABLE_CUDA=OFF builds for the CPU alone.")
  endif()
endfunction()

if(ENABLE_CUDA)
  choose_cuda_host_compiler()
  # Code for x.0 runs on every x.y, so this covers each card that the toolkit supports, and its PTX
  # covers newer ones.
  set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "CUDA architectures")
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  # CMake would put that older GCC's folders on our link lines, where its libstdc++ and its
  # sanitizers would hide GCC 16's.
  set(CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES})
  find_package(CUDAToolkit 11.8 REQUIRED)
endif()
message(STATUS "CUDA backend: ${ENABLE_CUDA}")
