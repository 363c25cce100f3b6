# tests/unit/FOLDER/NAME.c is a cmocka program that tests the library of src/FOLDER.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET GLOBAL cmocka)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
foreach(source IN LISTS tests)
    get_filename_component(library ${source} DIRECTORY)
    get_filename_component(name ${source} NAME_WE)
    set(test test-${library}-${name})
    add_executable(${test} ${source})
    set_target_properties(${test} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
    target_include_directories(${test} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${test} PRIVATE ${library} PkgConfig::cmocka)
    add_test(NAME ${library}/${name} COMMAND ${test})
endforeach()

target_link_libraries(test-checks-version PRIVATE sys)
foreach(test test-agent-prober test-agent-fixer test-agent-lease_keeper
             test-agent-installed_programs)
    target_compile_definitions(${test} PRIVATE WORKER_PATH="$<TARGET_FILE:muster-worker>")
    add_dependencies(${test} muster-worker)
endforeach()
