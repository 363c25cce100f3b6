muster_library(worker USES guard probes)
# Its own, lighter table of probes takes the place of the library's.
add_executable(muster-worker main.c ../probes/table.c)
target_compile_definitions(muster-worker PRIVATE LIGHT_WORKER)
add_executable(muster-worker-full full_main.c)
target_link_libraries(muster-worker PRIVATE worker)
target_link_libraries(muster-worker-full PRIVATE worker)
add_dependencies(muster-worker muster-worker-full)
# Only the agent runs them, so they are installed away from the PATH.
install(TARGETS muster-worker muster-worker-full DESTINATION libexec/muster COMPONENT agent)
