# It uses none of Muster's code, so that tuning the product cannot move its reference.
pkg_check_modules(floor_packages REQUIRED IMPORTED_TARGET libevent_core libssl libcrypto)
add_executable(muster-floor client.c main.c server.c wire.c)
target_link_libraries(muster-floor PRIVATE PkgConfig::floor_packages)
if(NOT MUSTER_TESTS)
    set_target_properties(muster-floor PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
