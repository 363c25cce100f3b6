muster_library(cli PACKAGES libcurl USES base sys formats)
muster_program(muster main.c cli)
