# Each host serves the store's page. `needs` and `watch` put the fixes in order.
checks:
  nginx-package:
    kind: package
    select: group=stores
    name: nginx

  nginx-conf:
    kind: file
    select: group=stores
    path: /etc/nginx/nginx.conf
    template: nginx.conf.in
    mode: "0644"
    needs: [nginx-package] # The package brings a file of its own, which this one replaces.

  site:
    kind: directory
    select: group=stores
    path: /srv/store
    source: site
    purge: true

  # The kernel caps nginx's `backlog` at this when nginx starts.
  listen-backlog:
    kind: sysctl
    select: group=stores
    name: net.core.somaxconn
    value: 8192

  nginx:
    kind: service
    select: group=stores
    unit: nginx
    enabled: true
    watch: [/etc/nginx/nginx.conf]
    needs: [nginx-package, site, listen-backlog]

  # It has no fix. The policy uses it as a gate.
  site-up:
    kind: http
    select: group=stores
    url: "http://127.0.0.1:${vars.http_port}/"
