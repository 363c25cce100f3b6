muster_library(controller USES api core dcmanager formats http_client link probes pure starlingx store
               sys)
muster_program(musterd main.c controller)
