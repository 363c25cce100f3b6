muster_library(patching USES base checks core)
