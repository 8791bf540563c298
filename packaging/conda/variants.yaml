# As conda-forge builds GNU Radio 3.10.12, but for the compiler, which must be GCC 16.
c_compiler: [gcc]
c_compiler_version: ["16"]
cxx_compiler: [gxx]
cxx_compiler_version: ["16"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
python: ["3.12"]
