# Language level, warnings and hardening for every target.
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# No NDEBUG: a broken invariant must stop a release build too.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_C_FLAGS_DEBUG "-Og -g")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 MUSTER_VERSION="${PROJECT_VERSION}")
add_compile_options(
    -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-truncation -Wstrict-prototypes
    -Wmissing-prototypes -Wundef -Wvla -Wwrite-strings
    -fstack-protector-strong -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=)
add_link_options(-pie -Wl,--as-needed,-z,relro,-z,now)
# For quoted includes only, so that our "sys/file.h" does not hide the system's <sys/file.h>.
add_compile_options(-iquote${CMAKE_SOURCE_DIR}/src)

if(MUSTER_WERROR)
    add_compile_options(-Werror)
endif()
if(MUSTER_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()
if(MUSTER_SANITIZE_THREADS)
    add_compile_options(-fsanitize=thread)
    add_link_options(-fsanitize=thread)
endif()
if(MUSTER_COVERAGE)
    # %c keeps the counters in a mapped file, so a process that is killed or that executes another
    # program still counts; gcov writes only at exit(). %m gives each program one such file.
    set(counters -fprofile-instr-generate=${CMAKE_BINARY_DIR}/counters/%m%c.profraw)
    add_compile_options(${counters} -fcoverage-mapping -fprofile-update=atomic
                        "SHELL:-mllvm -runtime-counter-relocation")
    add_link_options(${counters})
endif()
if(MUSTER_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-unknown-warning-option>)
