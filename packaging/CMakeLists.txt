# What is installed beside the programs. The components are controller, agent and cli.
find_program(HELP2MAN help2man REQUIRED)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR})

# install_daemon(PROGRAM COMPONENT SUMMARY): its unit, and a man page made from its --help.
function(install_daemon program component summary)
    configure_file(systemd/${program}.service.in ${program}.service @ONLY)
    add_custom_command(OUTPUT ${program}.8.gz VERBATIM
        COMMAND ${HELP2MAN} --section=8 --no-info --name=${summary} --output=${program}.8
                --include=${here}/man/${program}.h2m $<TARGET_FILE:${program}>
        COMMAND gzip -9nf ${program}.8
        DEPENDS ${program} man/${program}.h2m)
    install(FILES ${made}/${program}.service DESTINATION lib/systemd/system COMPONENT ${component})
    install(FILES ${made}/${program}.8.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man8
            COMPONENT ${component})
endfunction()

install_daemon(musterd controller "controller for fleets of Linux machines")
install_daemon(muster-agent agent "audit and fix this host for a Muster controller")
install(FILES systemd/muster-guard.service systemd/muster-guard.path
        DESTINATION lib/systemd/system COMPONENT agent)
install(FILES systemd/muster.conf DESTINATION lib/sysusers.d COMPONENT controller)
# Only the package has it: `cmake --install` would write over an operator's own.
install(FILES musterd.yaml DESTINATION /etc/muster COMPONENT controller EXCLUDE_FROM_ALL)

# The CLI's man page and completion come from its tables of commands.
add_executable(muster-reference reference/main.c reference/man.c reference/offers.c)
target_link_libraries(muster-reference PRIVATE cli)
set_target_properties(muster-reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${made})
set(cat ${CMAKE_COMMAND} -E cat)
add_custom_command(OUTPUT muster.1.gz muster _muster VERBATIM
    COMMAND muster-reference man > muster.1
    COMMAND ${cat} ${here}/man/muster.roff >> muster.1
    COMMAND gzip -9nf muster.1
    COMMAND muster-reference offers > offers.sh
    COMMAND ${cat} offers.sh ${here}/completion/common.sh ${here}/completion/bash.sh > muster
    COMMAND ${CMAKE_COMMAND} -E echo "#compdef muster" > _muster
    COMMAND ${cat} offers.sh ${here}/completion/common.sh ${here}/completion/muster.zsh >> _muster
    DEPENDS muster-reference man/muster.roff completion/common.sh completion/bash.sh
            completion/muster.zsh)
install(FILES ${made}/muster.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT cli)
install(FILES ${made}/muster DESTINATION share/bash-completion/completions COMPONENT cli)

add_custom_target(packaged ALL DEPENDS musterd.8.gz muster-agent.8.gz muster.1.gz)
add_dependencies(packaged muster)

# The units name the programs by their full paths, so only a build for /usr can be packaged.
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
    install(FILES ${made}/_muster DESTINATION share/zsh/vendor-completions COMPONENT cli)
    include(debian/Packages.cmake)
else()
    install(FILES ${made}/_muster DESTINATION share/zsh/site-functions COMPONENT cli)
endif()
