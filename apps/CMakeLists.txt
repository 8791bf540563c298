find_package(CLI11 2.1 REQUIRED)
if(Python_EXECUTABLE)
  set(plot_python ${Python_EXECUTABLE})
else()
  set(plot_python python3)
endif()

# The command carries its plotting program as a string, so that it has no file to find.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS draw_plot.py)
file(READ draw_plot.py plot_program)
file(CONFIGURE OUTPUT draw_plot.inc CONTENT "R\"python(@plot_program@)python\"\n" @ONLY)

file(GLOB command_sources CONFIGURE_DEPENDS *.cpp)
add_executable(pulsecomp ${command_sources})
target_include_directories(pulsecomp PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pulsecomp PRIVATE engine CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                                        Threads::Threads)
target_compile_definitions(pulsecomp PRIVATE PULSECOMP_VERSION="${PROJECT_VERSION}"
                                             PULSECOMP_PYTHON="${plot_python}")
# The loops over samples are in the engine, and CLI11 is slow to compile and to optimise.
target_precompile_headers(pulsecomp PRIVATE <CLI/CLI.hpp> <fmt/format.h>)
target_compile_options(pulsecomp PRIVATE -O1 -ffunction-sections)
target_link_options(pulsecomp PRIVATE LINKER:--gc-sections)
