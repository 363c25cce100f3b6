muster_library(probes USES base sys)
