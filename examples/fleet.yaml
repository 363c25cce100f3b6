# A small fleet. See what it would do with: muster apply -f examples/fleet.yaml --dry-run

# Keys that start with "x-" only hold anchors.
x-store: &store
  group: stores
  timezone: Europe/Berlin

groups:
  stores:
    heartbeat: {period: 30s} # Metered links.

# How changes go out: to one site, then a tenth of them, then the rest. Each host must stay well for
# ten minutes, or it is put back as it was. docs/guides/change-safely.md explains it.
policies:
  default:
    waves: [1, 10%]
    soak: 10m
    undo: true
    max_parallel: 10

subclouds:
  berlin-1:
    <<: *store
    labels: {region: eu, city: Berlin}
  zurich-1:
    <<: *store
    timezone: Europe/Zurich
    labels: {region: eu, city: Zürich}
  lab:
    management: observed
    labels: {region: us}

checks:
  motd:
    kind: file
    path: /etc/motd
    content: |
      This host is managed by Muster.
    mode: 0644
  no-telnet:
    kind: package
    name: telnetd
    absent: true
  openssl:
    kind: package
    name: openssl
    version: ">= 3.0.15"
  firmware:
    kind: command
    select: group=stores
    run: [cat, /sys/class/dmi/id/bios_version]
    expect: 1.10
    interval: 1h
