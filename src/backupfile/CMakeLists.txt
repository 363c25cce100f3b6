muster_library(backupfile PACKAGES libarchive USES base sys)
