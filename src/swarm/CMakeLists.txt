muster_library(swarm USES base sys link)
muster_program(muster-swarm main.c swarm)
