# A project of its own, which uses an installed gr-pulsecomp.
cmake_minimum_required(VERSION 4.4)
project(pulsecomp-example LANGUAGES C CXX)
option(WITH_BLOCKS "Also build the flowgraph" ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(pulsecomp 0.1 REQUIRED)
add_executable(find_echo find_echo.cpp)
target_link_libraries(find_echo PRIVATE pulsecomp::engine)

if(WITH_BLOCKS)
  # GNU Radio would look for Python with modules that CMake has retired.
  set(ENABLE_PYTHON OFF)
  find_package(Gnuradio 3.10 REQUIRED COMPONENTS blocks)
  find_package(pulsecomp 0.1 REQUIRED COMPONENTS blocks)
  add_executable(replay_echo replay_echo.cpp)
  target_link_libraries(replay_echo PRIVATE pulsecomp::blocks gnuradio::gnuradio-blocks)
endif()
