muster_library(probes USES base checks formats http_client patchfile sys)
