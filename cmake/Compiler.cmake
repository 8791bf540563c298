# The host code's compiler and language. What nvcc reads has its own, in Cuda.cmake.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR
    "gr-pulsecomp needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Set CC and CXX to GCC 16's gcc and g++, delete the build "
    "folder and try again. docs/install.md says where to get them.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no C++ modules here, and looking for them would preprocess every file twice.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
