subclouds:
  zurich:
    group: stores
    timezone: Europe/Zurich
    labels: {region: ch}
    vars:
      store_id: 23
      payments_url: https://pay.ch.example.org
    hosts:
      till-1: {labels: {role: till}, vars: {lane: 1}}
      till-2: {labels: {role: till}, vars: {lane: 2}}
      office:
        labels: {role: office, updates: security}
        vars: {http_port: 8081} # The printer's program has 8080.
