# The simulator: the real core and judges in a fake world. See docs/internals/simulator.md.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(muster-sim ${sources})
target_include_directories(muster-sim PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(muster-sim PRIVATE core link)
target_compile_options(muster-sim PRIVATE -O2) # Most of its time goes into checking the rules.

foreach(suite audits standing health guards rollouts trials waves undo enforce code changes clocks
        polled orders episodes scale work)
    add_test(NAME sim/${suite} COMMAND muster-sim --scenario ${suite})
endforeach()

# Of the first 100 seeds, scripts/test plays the last 75 only with --all.
add_test(NAME sim/chaos COMMAND muster-sim --scenario chaos --seeds 25)
add_test(NAME sim/more-chaos COMMAND muster-sim --scenario chaos --seed 26 --seeds 75)
set_tests_properties(sim/more-chaos PROPERTIES LABELS heavy)

# Here a label changes while the first steps of the second wave are being committed.
add_test(NAME sim/new-spec-in-commit COMMAND muster-sim --scenario one-change --seed 25871)

# For `ctest -C Long`, in a release build.
add_test(NAME sim/long-episodes CONFIGURATIONS Long
         COMMAND muster-sim --scenario episodes --seeds 10000)
add_test(NAME sim/long-changes CONFIGURATIONS Long
         COMMAND muster-sim --scenario changes --seeds 10000)
add_test(NAME sim/long-chaos CONFIGURATIONS Long COMMAND muster-sim --scenario chaos --seeds 1000)
