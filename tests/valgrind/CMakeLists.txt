# For `ctest -C Valgrind`, in a build without sanitizers: valgrind sees reads of memory that was
# never written, which ASan cannot. Leaks are left to ASan.

# add_valgrind_test(NAME TARGET [ARGUMENT...])
function(add_valgrind_test name target)
    add_test(NAME valgrind/${name} CONFIGURATIONS Valgrind
             COMMAND valgrind --quiet --error-markers=VALGRIND-ERROR,
                     $<TARGET_FILE:${target}> ${ARGN})
    # An exit status would not tell of an error in a forked child.
    set_tests_properties(valgrind/${name} PROPERTIES FAIL_REGULAR_EXPRESSION VALGRIND-ERROR
                         ENVIRONMENT "UNDER_VALGRIND=1;SKIP_TESTS=${skip_${name}}")
endfunction()

# Valgrind turns posix_spawn() into a fork, which cannot report that the program is missing.
set(skip_agent/prober names_the_class_of_each_failure)
set(skip_sys/process does_not_name_a_missing_program)
# These go through thousands of cases, which would take minutes.
set(skip_probes/directory *_at_any_point_*)
set(skip_probes/patch *_at_any_point_*)
set(skip_probes/undo *_at_any_point_*)
set(skip_sys/zone *_agree_*)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/tests/unit ../unit/*/*.c)
list(REMOVE_ITEM tests sys/tls_lean.c) # Its RSA keys would take minutes too.
foreach(source IN LISTS tests)
    string(REGEX REPLACE "\\.c$" "" name ${source})
    string(REPLACE / - target test-${name})
    add_valgrind_test(${name} ${target})
endforeach()

foreach(suite health rollouts orders chaos)
    add_valgrind_test(sim/${suite} muster-sim --scenario ${suite} --seeds 1)
endforeach()
add_valgrind_test(sim/episodes muster-sim --scenario episodes --seeds 100)
