#!/bin/sh
# The postinst, prerm and postrm of both daemons' packages. dpkg says which one is meant.
set -e

config=/etc/muster/musterd.yaml
guard_unit=/usr/lib/systemd/system/muster-guard.service
spare_unit=/etc/systemd/system/muster-guard-spare.service
spare_link=/etc/systemd/system/multi-user.target.wants/muster-guard-spare.service

# A service that will not start must not leave dpkg stuck; its log says why.
tell_systemd() {
    if [ -d /run/systemd/system ]; then
        "$@" || true
    fi
}

set_up_controller() {
    systemd-sysusers muster.conf
    # It may come to hold the database's password.
    dpkg-statoverride --list "$config" >/dev/null ||
        dpkg-statoverride --update --add root muster 0640 "$config"
}

# The agent's package has no file there, so nothing else makes the folder for its token.
set_up_agent() {
    [ -d /etc/muster ] || mkdir -m 0755 /etc/muster
}

# The package that replaces this one may be a change on trial, and lack a sound unit for the guard.
# A copy that no package owns still starts a guard at the next boot.
leave_spare_guard_unit() {
    [ -d /var/lib/muster-agent/guard ] || return 0
    {
        mkdir -p "${spare_link%/*}" && cp "$guard_unit" "$spare_unit" &&
            ln -sf "$spare_unit" "$spare_link" &&
            sync "$spare_unit" "${spare_unit%/*}" "${spare_link%/*}"
    } || echo "The guard has no spare unit." >&2
}

# The data folder holds the CA that the whole fleet trusts. Only an operator may delete that.
purge_controller() {
    dpkg-statoverride --quiet --remove "$config" || true
    if [ -d /var/lib/muster ]; then
        echo "The fleet's data in /var/lib/muster and the user muster are kept."
    fi
}

purge_agent() {
    rm -rf --one-file-system /var/lib/muster-agent /etc/muster/join-token /etc/muster/agent.env
    rm -f "$spare_link" "$spare_unit"
    dpkg-query --search /etc/muster >/dev/null 2>&1 || rmdir /etc/muster 2>/dev/null || true
}

# A unit that an operator has disabled stays so.
enable_unit() {
    if deb-systemd-helper --quiet was-enabled "$unit"; then
        deb-systemd-helper enable "$unit" >/dev/null || true
    else
        deb-systemd-helper update-state "$unit" >/dev/null || true
    fi
}

role=${DPKG_MAINTSCRIPT_PACKAGE#muster-}
case $role in
controller) unit=musterd.service ;;
agent) unit=muster-agent.service ;;
esac

# An upgrade stops nothing until the new files are in place, so one that fails half way leaves the
# old daemon running. When the agent upgrades itself, dpkg outlives the restart: see KillMode=.
case "$DPKG_MAINTSCRIPT_NAME $1" in
"postinst configure" | "postinst abort-remove")
    "set_up_$role"
    enable_unit
    tell_systemd systemctl daemon-reload
    tell_systemd deb-systemd-invoke restart "$unit"
    ;;
"prerm upgrade")
    [ "$role" != agent ] || leave_spare_guard_unit
    ;;
"prerm remove")
    [ "$role" != agent ] || leave_spare_guard_unit
    tell_systemd deb-systemd-invoke stop "$unit"
    # A guard that is at work goes on, since this removal may be the change that it has to undo.
    [ "$role" != agent ] || tell_systemd deb-systemd-invoke stop muster-guard.path
    ;;
"postrm remove")
    tell_systemd systemctl daemon-reload
    ;;
"postrm purge")
    deb-systemd-helper purge "$unit" >/dev/null || true
    "purge_$role"
    ;;
esac
