# Only the agent runs the worker, so it is installed away from the PATH.
add_executable(muster-worker main.c fix.c purge.c sign.c)
target_link_libraries(muster-worker PRIVATE probes)
install(TARGETS muster-worker DESTINATION libexec/muster)
