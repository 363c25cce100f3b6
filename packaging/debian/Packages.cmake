# CPack's settings: one Debian package for each component.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL controller agent cli)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Muster project <muster@example.org>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "audits and fixes fleets of Linux machines at remote sites")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

foreach(name postinst prerm postrm)
    configure_file(debian/maintain.sh ${name} COPYONLY)
    list(APPEND scripts ${made}/${name})
endforeach()
foreach(component IN LISTS CPACK_COMPONENTS_ALL)
    install(FILES ${CMAKE_SOURCE_DIR}/LICENSE DESTINATION share/doc/muster-${component}
            RENAME copyright COMPONENT ${component})
endforeach()

set(CPACK_DEBIAN_CONTROLLER_DESCRIPTION "This is musterd, the controller that agents connect to.")
set(CPACK_DEBIAN_CONTROLLER_PACKAGE_DEPENDS
    "ca-certificates, tzdata, systemd | systemd-standalone-sysusers")
set(CPACK_DEBIAN_CONTROLLER_PACKAGE_RECOMMENDS muster-cli)
set(CPACK_DEBIAN_CONTROLLER_PACKAGE_CONTROL_EXTRA ${scripts} ${here}/debian/conffiles)

set(CPACK_DEBIAN_AGENT_DESCRIPTION "This is muster-agent, which runs on each host of the fleet.")
set(CPACK_DEBIAN_AGENT_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_AGENT_PACKAGE_CONTROL_EXTRA ${scripts})

set(CPACK_DEBIAN_CLI_DESCRIPTION "This is muster, the command line of the controller's API.")

include(CPack)
