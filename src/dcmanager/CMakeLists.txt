muster_library(dcmanager USES api base checks core formats patching patchstore sys)
