muster_library(formats PACKAGES yaml-0.1 USES base sys)
