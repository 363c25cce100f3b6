# Each network node gets its own neutron.conf, and an L3 agent that has read it. The label
# neutron-l3-agent is a group of the inventory. docs/guides/kolla.md has the steps.
policies:
  default:
    waves: [1] # One node goes first, and the rest wait for its soak.
    soak: 2m
    delay: 55s # Your neutron_l3_agent_failover_delay.
    undo: true

checks:
  l3-conf:
    kind: file
    select: neutron-l3-agent
    path: /etc/kolla/neutron-l3-agent/neutron.conf
    source: "conf/${host}.conf"
  l3-agent:
    kind: service
    select: neutron-l3-agent
    pid: [docker, inspect, --format, "{{.State.Pid}}", neutron_l3_agent]
    restart: [docker, restart, neutron_l3_agent]
    watch: [/etc/kolla/neutron-l3-agent/neutron.conf]
