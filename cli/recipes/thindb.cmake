# ThinLTO through thindb. Pass this file to `cmake --toolchain`, or include it
# at the end of your own toolchain file.

if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER clang-22)
endif()
if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_CXX_COMPILER clang++-22)
endif()

# With clang, this means -flto=thin. Without the policy, a subproject written
# for CMake 3.8 or older would ignore it.
set(CMAKE_POLICY_DEFAULT_CMP0069 NEW)
option(CMAKE_INTERPROCEDURAL_OPTIMIZATION "Use ThinLTO" ON)

# An editor that runs the build may have another PATH.
find_program(THINDB_LD thindb-ld REQUIRED NO_CMAKE_FIND_ROOT_PATH)
foreach(kind EXE SHARED MODULE)
  # CMake reads a toolchain file more than once.
  if(NOT CMAKE_${kind}_LINKER_FLAGS_INIT MATCHES "thindb-ld")
    string(APPEND CMAKE_${kind}_LINKER_FLAGS_INIT
           " -fuse-ld=lld \"--ld-path=${THINDB_LD}\"")
  endif()
endforeach()
