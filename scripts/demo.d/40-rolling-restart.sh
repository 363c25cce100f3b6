# shellcheck shell=bash
# The example in examples/kolla, with its stand-in for Docker.

heading "A rolling restart"
say "An OpenStack cloud joins by its Ansible inventory. Idle processes stand in for the containers."
cp -r "${checkout:?}/examples/kolla" kolla
show muster host import -i kolla/multinode --subcloud cloud
make_root sites/cloud/control01/root
for host in network01 network02 network03; do
    root=$PWD/sites/cloud/$host/root
    make_root "$root"
    install -D -m 0644 "kolla/conf/$host.conf" "$root/etc/kolla/neutron-l3-agent/neutron.conf"
    echo $$ >"$root/owner"
    MUSTER_ROOT=$root kolla/stand-in/docker restart 9>&-
done
for host in control01 network01 network02 network03; do
    cp sites/berlin/web/root/etc/firmware-version "sites/cloud/$host/root/etc"
    PATH=$PWD/kolla/stand-in:$PATH start_agent cloud "$host"
    await host_is "cloud/$host" available
done
muster apply -f kolla/fleet.yaml >/dev/null
muster wait --for in-sync --timeout "${PATIENCE_SECONDS}s" >/dev/null

say "Two of the three network nodes are to get a new neutron.conf."
sed -i 's/= 120/= 180/' kolla/conf/network01.conf kolla/conf/network03.conf
show muster apply -f kolla/fleet.yaml
muster audit l3-conf --wait >/dev/null
show muster rollout start l3-conf l3-agent --delay 2s --soak 0s --dry-run
expect_shown "Would fix 2 hosts" "at least 2s"

say "Each gets its file and one restart, two seconds apart. The third costs one audit."
show muster rollout start l3-conf l3-agent --delay 2s --soak 0s --wait
expect_shown "2 complete, 1 skipped"
[[ $(cat sites/cloud/*/root/restarts | wc -l) == 5 ]] || fail "there should have been two restarts"

suggest "muster rollout show 2" "each step of the rolling restart"
suggest "muster rollout start l3-agent --force --delay 5s --wait" "restart all three"
