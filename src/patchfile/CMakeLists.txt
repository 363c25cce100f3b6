muster_library(patchfile PACKAGES libarchive expat USES base sys formats)
