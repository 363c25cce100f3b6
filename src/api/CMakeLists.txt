muster_library(api USES base checks core http patchfile sys)
