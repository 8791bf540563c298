if(ENABLE_GNURADIO)
  include(PybindAbi)
endif()

# Lays `package` out in the build tree. Each bindings/`folder`/NAME.cpp becomes its extension _NAME.
function(add_package package folder library)
  set(destination ${CMAKE_CURRENT_BINARY_DIR}/${package})
  file(MAKE_DIRECTORY ${destination})
  file(GLOB files CONFIGURE_DEPENDS ${package}/*.py ${package}/*.pyi ${package}/py.typed)
  foreach(file ${files})
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${destination}/${name} SYMBOLIC)
  endforeach()

  file(GLOB sources CONFIGURE_DEPENDS bindings/${folder}/*.cpp)
  foreach(source ${sources})
    cmake_path(GET source STEM name)
    set(target python_${folder}_${name})
    pybind11_add_module(${target} NO_EXTRAS ${source})
    target_include_directories(${target} PRIVATE bindings)
    target_link_libraries(${target} PRIVATE ${library} fmt::fmt)
    # Glue gains nothing from -O3, and takes twice as long to compile with it.
    target_compile_options(${target} PRIVATE -O1)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME _${name}
                          LIBRARY_OUTPUT_DIRECTORY ${destination})
    set_property(GLOBAL APPEND PROPERTY python_${folder}_targets ${target})
  endforeach()
endfunction()

add_package(pulsecomp engine engine)
if(ENABLE_GNURADIO)
  add_package(gnuradio/pulsecomp blocks blocks)
endif()
