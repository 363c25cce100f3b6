# Rotates the root CA of clusters that kubeadm laid out.
# docs/guides/kubernetes-root-ca.md has the steps.
policies:
  default:
    waves: [1, 25%] # One cluster goes first.
    soak: 10m
    undo: false # A half-done rotation is finished, not reversed.

checks:
  rotate-script:
    kind: file
    select: control-plane
    path: /usr/local/sbin/rotate-kube-ca
    source: rotate-kube-ca
    mode: "0755"

  k8s-root:
    kind: kube-rootca
    select: control-plane
    kubeconfig: /etc/kubernetes/admin.conf
    root: new-ca.crt
    warn_before: 180d
    # Commands start in the agent's root folder.
    phases:
      - [usr/local/sbin/rotate-kube-ca, trust-both]
      - [usr/local/sbin/rotate-kube-ca, update-certs]
      - [usr/local/sbin/rotate-kube-ca, trust-new]
