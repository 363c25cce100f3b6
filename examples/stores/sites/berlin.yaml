subclouds:
  berlin:
    group: stores
    timezone: Europe/Berlin
    labels: {region: eu, ring: pilot}
    vars: {store_id: 17}
    hosts:
      till-1: {labels: {role: till}, vars: {lane: 1}}
