# Everything finds our libraries by a relative path, so any prefix works without ldconfig.
function(install_linked destination)
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE from)
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
             OUTPUT_VARIABLE libraries)
  file(RELATIVE_PATH relative ${from} ${libraries})
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH "$ORIGIN/${relative}")
  install(TARGETS ${ARGN} DESTINATION ${destination})
endfunction()

function(install_python_package package folder root)
  get_property(extensions GLOBAL PROPERTY python_${folder}_targets)
  install_linked(${root}/${package} ${extensions})
  install(DIRECTORY python/${package}/ DESTINATION ${root}/${package} PATTERN __pycache__ EXCLUDE)
endfunction()

set(libraries engine)
if(ENABLE_GNURADIO)
  list(APPEND libraries blocks)
endif()
# A CUDA toolkit is seldom where the loader looks.
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  # A wheel keeps everything inside the package, and cannot hold the links of a versioned library.
  set(CMAKE_INSTALL_LIBDIR pulsecomp/lib)
  set_property(TARGET engine PROPERTY VERSION)
  set_property(TARGET engine PROPERTY SOVERSION)
  # Under its own name, it is never mistaken for another installation's.
  set_property(TARGET engine PROPERTY OUTPUT_NAME pulsecomp-wheel)
  install(TARGETS engine DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install_linked(pulsecomp/bin pulsecomp)
  install_python_package(pulsecomp engine .)
  install(FILES packaging/_command.py DESTINATION pulsecomp)
  return()
endif()

install(TARGETS ${libraries} EXPORT pulsecomp)
install_linked(${CMAKE_INSTALL_BINDIR} pulsecomp)
install(DIRECTORY include/pulsecomp TYPE INCLUDE)
install(FILES README.md CHANGELOG.md MANIFEST.md TYPE DOC OPTIONAL)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/gnuradio/examples/pulsecomp
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
if(ENABLE_GNURADIO)
  install(DIRECTORY include/gnuradio TYPE INCLUDE)
endif()

if(ENABLE_PYTHON)
  set(GR_PYTHON_DIR "" CACHE STRING "Folder for the Python packages; by default, where Python looks")
  set(python_dir ${GR_PYTHON_DIR})
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/site_folder.py
                          ${CMAKE_INSTALL_PREFIX}
                  OUTPUT_VARIABLE site_folder OUTPUT_STRIP_TRAILING_WHITESPACE
                  RESULT_VARIABLE site_folder_unsearched)
  if(NOT python_dir)
    set(python_dir ${site_folder})
  endif()
  install_python_package(pulsecomp engine ${python_dir})
  if(ENABLE_GNURADIO)
    install_python_package(gnuradio/pulsecomp blocks ${python_dir})
  endif()
  if(site_folder_unsearched AND NOT GR_PYTHON_DIR)
    install(CODE "message(STATUS \"For Python: export PYTHONPATH=\${CMAKE_INSTALL_PREFIX}/${python_dir}\")")
  endif()
  if(ENABLE_GNURADIO AND NOT CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$")
    install(CODE "message(STATUS \"For GRC: export GRC_BLOCKS_PATH=\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/gnuradio/grc/blocks\")")
  endif()
endif()

include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pulsecomp)
configure_package_config_file(cmake/pulsecompConfig.cmake.in pulsecompConfig.cmake
                              INSTALL_DESTINATION ${config_dir})
write_basic_package_version_file(pulsecompConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pulsecompConfig.cmake
              ${PROJECT_BINARY_DIR}/pulsecompConfigVersion.cmake DESTINATION ${config_dir})
install(EXPORT pulsecomp NAMESPACE pulsecomp:: FILE pulsecompTargets.cmake DESTINATION ${config_dir})

if(NOT CMAKE_CROSSCOMPILING)
  set(man_page ${PROJECT_BINARY_DIR}/pulsecomp.1.gz)
  add_custom_command(OUTPUT ${man_page} VERBATIM
    DEPENDS pulsecomp cmake/ManPage.cmake packaging/pulsecomp.1.in
    COMMAND ${CMAKE_COMMAND} -Dprogram=$<TARGET_FILE:pulsecomp> -Dversion=${PROJECT_VERSION}
            -Dtemplate=${PROJECT_SOURCE_DIR}/packaging/pulsecomp.1.in
            -P ${CMAKE_CURRENT_LIST_DIR}/ManPage.cmake)
  add_custom_target(man_page ALL DEPENDS ${man_page})
  install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

add_custom_target(uninstall ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_DIR}/Uninstall.cmake VERBATIM)
include(Package)
