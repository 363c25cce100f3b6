muster_library(cli PACKAGES libcurl USES backupfile base sys formats patchfile)
muster_program(muster main.c cli)
