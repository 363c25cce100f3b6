checks:
  # The template has a secret, so the file gets the mode 0600.
  payments-conf:
    kind: file
    select: role=till
    path: /etc/till/payments.conf
    template: payments.conf.in
