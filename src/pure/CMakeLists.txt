muster_library(pure USES core)
