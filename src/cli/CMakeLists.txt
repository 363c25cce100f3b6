muster_library(cli PACKAGES libcurl USES backupfile base sys formats checks patchfile)
muster_program(muster main.c cli)
