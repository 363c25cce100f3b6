muster_library(starlingx USES base checks core formats http_client probes sys)
