# targets/NAME.c is a libFuzzer program that starts from seeds/NAME, and words/NAME.dict if there
# is one. See docs/internals/development.md.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
include_directories(.)
if(NOT MUSTER_FUZZ)
    # Only compiled, so that warnings and clang-tidy see them.
    add_library(fuzz OBJECT fuzz.c http_trial.c ${targets})
    target_link_libraries(fuzz PRIVATE controller patchfile)
    return()
endif()

add_library(fuzz STATIC fuzz.c http_trial.c)
target_link_libraries(fuzz PUBLIC controller patchfile)
add_custom_target(fuzzers)

# Executions in the short run, by what one costs.
set(runs 10000)
set(runs_agent_messages 200)
set(runs_dcmanager 300)
set(runs_form 1500)
set(runs_patch_file 1000)
set(runs_request 3000)
set(runs_starlingx 2000)

foreach(source IN LISTS targets)
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz-${name} ${source})
    add_dependencies(fuzzers fuzz-${name})
    target_link_libraries(fuzz-${name} PRIVATE fuzz)
    # Clang 14's ASan sometimes cannot start a PIE where the kernel randomises 32 bits of address.
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer -no-pie)

    # The same code gets the same inputs: seeds in a fixed order, and no mutation from compared
    # values, among which are addresses.
    file(GLOB seeds CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} seeds/${name}/*)
    list(JOIN seeds "," seeds)
    set(options -seed=1 -use_cmp=0 -seed_inputs=${seeds} -max_len=2048 -verbosity=0 -runs=${runs})
    if(runs_${name})
        list(APPEND options -runs=${runs_${name}})
    endif()
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/words/${name}.dict)
        list(APPEND options -dict=words/${name}.dict)
    endif()
    add_test(NAME fuzz/${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
             COMMAND fuzz-${name} ${options} -artifact_prefix=${CMAKE_BINARY_DIR}/${name}-)
endforeach()
