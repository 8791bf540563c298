function(add_pulsecomp_library name)
  add_library(${name} SHARED ${ARGN})
  add_library(pulsecomp::${name} ALIAS ${name})
  target_include_directories(${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${name} INTERFACE cxx_std_23)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

# Every folder named cuda needs the toolkit, and no_cuda stands in where there is none.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
list(FILTER engine_sources EXCLUDE REGEX "^blocks/")
if(ENABLE_CUDA)
  list(FILTER engine_sources EXCLUDE REGEX "/no_cuda/")
else()
  list(FILTER engine_sources EXCLUDE REGEX "/cuda/")
endif()
add_pulsecomp_library(engine ${engine_sources})
set_target_properties(engine PROPERTIES OUTPUT_NAME pulsecomp)
target_compile_definitions(engine PRIVATE PULSECOMP_VERSION="${PROJECT_VERSION}"
                                          PULSECOMP_CUDA=$<BOOL:${ENABLE_CUDA}>)
# Without inlining, as in a debug build, these would be a hundred times slower. A square root that may
# set errno does not become a vector instruction.
set_source_files_properties(device/cpu/vector_kernels.cpp PROPERTIES
                            COMPILE_OPTIONS "-O3;-fno-math-errno")
# Its functions must be inlined to be compiled for wider vectors.
set_source_files_properties(ops/cfar/cpu/cfar_tile.cpp PROPERTIES
                            COMPILE_OPTIONS -fno-semantic-interposition)
target_link_libraries(engine PRIVATE
  PkgConfig::FFTW ${FFTW_THREADS} ${FFTWF_THREADS} PkgConfig::VOLK PkgConfig::ARCHIVE
  PkgConfig::MATIO PkgConfig::SNDFILE OpenSSL::Crypto Boost::headers nlohmann_json::nlohmann_json
  fmt::fmt Threads::Threads)

if(ENABLE_CUDA)
  target_compile_options(engine PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all;-prec-sqrt=false>")
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  set_source_files_properties(device/cuda/inspect.cpp PROPERTIES
                              COMPILE_DEFINITIONS "PULSECOMP_ARCHITECTURES=\"${architectures}\"")
  target_link_libraries(engine PRIVATE CUDA::cudart CUDA::cufft)
endif()

if(ENABLE_GNURADIO)
  file(GLOB block_sources CONFIGURE_DEPENDS blocks/*.cpp)
  add_pulsecomp_library(blocks ${block_sources})
  set_target_properties(blocks PROPERTIES OUTPUT_NAME gnuradio-pulsecomp)
  target_link_libraries(blocks PUBLIC engine gnuradio::gnuradio-runtime
                               PRIVATE gnuradio::gnuradio-fft PkgConfig::VOLK fmt::fmt)
endif()
