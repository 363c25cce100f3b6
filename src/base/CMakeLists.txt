muster_library(base PACKAGES jansson libcrypto libidn2)
