web:
  hosts:
    web01: {ansible_ssh_host: “[::1]”}
  vars:
    note: Hours: 9
