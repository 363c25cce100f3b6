muster_library(agent USES probes base guard sys link)
muster_program(muster-agent main.c agent)
add_dependencies(muster-agent muster-worker)
