policies:
  # One store first, the pilot if it needs the change. A host whose page does not come up, or does
  # not stay up, is put back as it was.
  default:
    waves: [1, 50%]
    first: ring=pilot
    gates: [site-up]
    soak: 30s # Short, for trying this out. Give real stores 10m or more.
    undo: true
    max_parallel: 10
