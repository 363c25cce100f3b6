muster_library(probes USES base formats http_client sys)
