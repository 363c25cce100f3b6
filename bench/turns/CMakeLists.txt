# The recorder joins a program only when it is linked, so no object of src/ differs with it.
add_library(turns OBJECT calls.c phases.c recorder.c)
target_link_libraries(turns PUBLIC sys ${CMAKE_DL_LIBS} rt)
target_link_options(turns INTERFACE
                    LINKER:--wrap=notify_running,--wrap=notify_allow_stall,--wrap=notify_stopping)

if(MUSTER_TURNS)
    target_link_libraries(musterd PRIVATE turns)
    target_link_libraries(muster-agent PRIVATE turns)
endif()
if(MUSTER_TESTS)
    add_executable(turns-sample sample.c)
    target_link_libraries(turns-sample PRIVATE turns PkgConfig::store_packages)
endif()
