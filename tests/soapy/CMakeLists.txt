# A radio for the tests, which SoapySDR loads from the folder in SOAPY_SDR_PLUGIN_PATH.
pkg_check_modules(SOAPY IMPORTED_TARGET SoapySDR)
if(ENABLE_GNURADIO AND SOAPY_FOUND)
  add_library(soapy_loopback MODULE loopback.cpp)
  target_link_libraries(soapy_loopback PRIVATE PkgConfig::SOAPY Threads::Threads)
  # SoapySDR includes <ciso646>, of which the standard library warns.
  target_compile_options(soapy_loopback PRIVATE -O1 -Wno-cpp)
  set_target_properties(soapy_loopback PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/soapy)
endif()
