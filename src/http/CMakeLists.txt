# Two libraries, so that a program with only the client does not link libmicrohttpd.
muster_library(http FILES server.c server/*.c PACKAGES libmicrohttpd libevent_core USES base sys)
muster_library(http_client FILES client.c client/*.c PACKAGES libcurl libssl libevent_core
               USES base sys)
