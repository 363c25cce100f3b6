cmake_minimum_required(VERSION 3.18)
project(muster VERSION 0.1.0 LANGUAGES C)

option(MUSTER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MUSTER_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(MUSTER_COVERAGE "Count the lines and branches that run; needs Clang" OFF)
option(MUSTER_TESTS "Build the unit tests and the simulator" OFF)
option(MUSTER_FUZZ "Build the fuzz targets; needs Clang, MUSTER_SANITIZE and MUSTER_TESTS" OFF)
option(MUSTER_WERROR "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Targets.cmake)

# Each folder of src/ is one library and names what it links.
file(GLOB folders CONFIGURE_DEPENDS src/*/CMakeLists.txt)
if(MUSTER_TESTS)
    enable_testing()
    file(GLOB test_folders CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
else()
    add_subdirectory(tests/sim EXCLUDE_FROM_ALL) # For scripts/bench.
endif()
foreach(list_file IN LISTS folders test_folders)
    get_filename_component(folder ${list_file} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
add_subdirectory(bench/floor)
add_subdirectory(packaging)
