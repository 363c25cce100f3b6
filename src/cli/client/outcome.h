/* What a finished transfer means: a reply, or an error that names the way out. */
#ifndef CLI_CLIENT_OUTCOME_H
#define CLI_CLIENT_OUTCOME_H
#include <curl/curl.h>

#include "base/json.h"
#include "cli/client/config.h"

/* A reply is read into memory, so a longer one fails the command. */
#define REPLY_BYTES_MAX ((size_t)64 << 20)

/* A finished transfer. Every member is borrowed. */
struct transfer_outcome {
    CURL *curl;
    CURLcode code;
    const char *curl_error;
    const struct buf *body;
    const char *url; /* Of the controller that was asked. */
    const struct config *config;
};

/* For a transfer that ended with CURLE_OK: the object in a good reply, or NULL. */
json_t *outcome_read_reply(const struct transfer_outcome *outcome, struct error *err);

/* For any other transfer. `changes`: the request asked for a change. Returns -1. */
int outcome_explain_failure(const struct transfer_outcome *outcome, bool changes,
                            struct error *err);
#endif
