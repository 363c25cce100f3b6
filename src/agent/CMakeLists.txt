muster_library(agent USES base sys)
