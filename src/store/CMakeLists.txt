muster_library(store PACKAGES sqlite3 libpq>=14 USES core pure)
