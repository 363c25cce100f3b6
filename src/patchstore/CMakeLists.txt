muster_library(patchstore USES base core patchfile patching sys)
