muster_library(sys PACKAGES libevent_core libssl USES base Threads::Threads)
