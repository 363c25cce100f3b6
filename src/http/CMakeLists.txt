muster_library(http PACKAGES libmicrohttpd libevent_core USES base sys)
