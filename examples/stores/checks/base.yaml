checks:
  ops-user:
    kind: user
    select: group=stores
    name: ops
    groups: [adm]
    shell: /bin/bash
    ssh_keys: # Nobody has the private half of this key. Put yours in its place.
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIP0F2VeqfvM1wUgOV1DbSGZSd67RNNippZ8TaQEgrmm2 ops@example.org

  # Only for hosts with this label: the tills must not reboot while a store is open.
  security-updates:
    kind: updates
    select: updates=security
    only: security
    reboot: if-needed
    interval: 1h
