muster_library(core USES base checks)
