muster_library(api USES backupfile base checks core http patchfile patching patchstore sys)

file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/web/*)
add_custom_command(OUTPUT assets.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_SOURCE_DIR}/web -DOUTPUT=assets.c
            -P ${CMAKE_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${web_files} ${CMAKE_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(api PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
