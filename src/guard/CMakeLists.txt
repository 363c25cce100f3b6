muster_library(guard USES base sys)
