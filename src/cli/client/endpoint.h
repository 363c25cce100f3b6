/* Aiming a libcurl handle at one of the configured URLs. */
#ifndef CLI_CLIENT_ENDPOINT_H
#define CLI_CLIENT_ENDPOINT_H
#include <curl/curl.h>

#include "cli/client/config.h"

/* A zeroed endpoint is aimed nowhere. An endpoint must outlast the handle's requests. */
struct api_endpoint {
    const char *url;  /* Borrowed from the configuration. */
    const char *base; /* What a request's URL starts with. */
    bool is_exposed;  /* What is sent there leaves this machine unencrypted. */
    bool has_folder;
    int socket_folder;
};

int endpoint_aim(struct api_endpoint *endpoint, CURL *curl, const struct config *config,
                 size_t index, struct error *err);
void endpoint_fini(struct api_endpoint *endpoint);
#endif
