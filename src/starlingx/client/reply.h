/* Reads a reply from one of StarlingX's services, which report errors in several ways. Pure. */
#ifndef STARLINGX_CLIENT_REPLY_H
#define STARLINGX_CLIENT_REPLY_H
#include "base/json.h"
#include "http/client.h"

/* The JSON of a success; an empty body after a write gives an empty object. A 200 with `error` set
 * is a failure. The error is ERROR_UNAVAILABLE if the request may be sent again, and ERROR_CONFLICT
 * for any other that `was_write`. `values_left` is that of json_foreign_parse(). */
json_t *reply_read(const struct http_response *response, bool was_write, size_t *values_left,
                   struct error *err);
#endif
