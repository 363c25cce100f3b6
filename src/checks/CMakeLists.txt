muster_library(checks USES base)
