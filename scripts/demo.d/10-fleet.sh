# shellcheck shell=bash
# A controller, and three sites whose hosts are as they should be.

# install_package ROOT NAME VERSION: make it the one package in that root's dpkg database.
install_package() {
    printf 'Package: %s\nStatus: install ok installed\nArchitecture: all\nVersion: %s\n' \
        "$2" "$3" >"$1/var/lib/dpkg/status-new"
    mv "$1/var/lib/dpkg/status-new" "$1/var/lib/dpkg/status"
}

make_root() {
    mkdir -p "$1/etc" "$1/var/lib/dpkg"
    echo "Managed by Muster" >"$1/etc/motd"
    echo 2.19.1 >"$1/etc/firmware-version"
    install_package "$1" openssl 3.0.15-1~deb12u1
}

heading "A controller and four agents"
openssl genrsa -out signing.pem 2048 2>/dev/null
openssl pkey -in signing.pem -pubout -out signing.pub
launch controller musterd --data controller --api-listen 127.0.0.1:0 --agent-listen 127.0.0.1:0 \
    --patch-key signing.pub
await grep -q "is ready" logs/controller.log

cat >fleet.yaml <<'END'
subclouds:
  berlin: {labels: {region: eu}}
  lyon:   {labels: {region: eu}}
  osaka:  {labels: {region: asia}}
checks:
  motd:     {kind: file, path: /etc/motd, content: "Managed by Muster\n"}
  openssl:  {kind: package, name: openssl, version: ">= 3.0.15", interval: 10s}
  firmware: {kind: command, run: [cat, etc/firmware-version], expect: "2.19.1", interval: 10s}
END
say "A fleet file says what every site should be."
show cat fleet.yaml
show muster apply -f fleet.yaml

say "Each host is a real agent, joined over mutual TLS, with a folder under sites/ as its root."
for host in berlin/web berlin/db lyon/web osaka/web; do
    make_root "sites/$host/root"
    start_agent "${host%/*}" "${host#*/}"
done
for host in berlin/web berlin/db lyon/web osaka/web; do
    await host_is "$host" available
done
muster wait --for in-sync --timeout "${PATIENCE_SECONDS}s" >/dev/null
show muster subcloud list
expect_shown berlin lyon osaka in-sync

suggest "muster status" "the fleet in counts"
suggest "muster host list --select region=eu" "selectors work on every list"
