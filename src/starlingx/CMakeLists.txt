muster_library(starlingx USES http_client probes api base checks core formats http_client probes sys)
