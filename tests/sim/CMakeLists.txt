# The simulator: the real core and judges in a fake world. See docs/simulator.md.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(muster-sim ${sources})
target_link_libraries(muster-sim PRIVATE core link)
target_compile_options(muster-sim PRIVATE -O2) # Most of its time goes into checking the rules.

foreach(suite audits health guards orders episodes chaos)
    add_test(NAME sim/${suite} COMMAND muster-sim --scenario ${suite})
endforeach()
