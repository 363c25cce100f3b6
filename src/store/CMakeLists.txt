muster_library(store PACKAGES sqlite3 USES core)
