# A small chain of stores. docs/guides/fleet-as-code.md explains this folder. Try it with:
#
#   echo not-a-real-token | muster secret set payments
#   muster apply -f examples/stores --dry-run

# The narrowest value wins: a host's, then its subcloud's, its group's, and these.
vars:
  http_port: 8080
  nginx_workers: auto
  payments_url: https://pay.example.org

groups:
  stores:
    vars:
      nginx_workers: 1 # The machines in a store are small.
