muster_library(link USES base sys)
