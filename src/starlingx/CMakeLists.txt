muster_library(starlingx USES api base checks core formats http_client probes sys)
