/* The headers and the query of the request that libmicrohttpd has just read on a connection. */
#ifndef HTTP_SERVER_HEAD_H
#define HTTP_SERVER_HEAD_H
#include <microhttpd.h>

#include "base/json.h"

/* These three are as http_header(), http_body_length() and http_query() in exchange.h. */
const char *http_head_header(struct MHD_Connection *mhd, const char *name);
size_t http_head_body_length(struct MHD_Connection *mhd);
json_t *http_head_query(struct MHD_Connection *mhd, struct error *err);

/* For a request that no handler should see, the status with which to refuse it; otherwise 0. With
 * `loopback_names_only`, the Host header must name this machine's loopback. */
unsigned http_head_screen(struct MHD_Connection *mhd, bool loopback_names_only, struct error *err);
#endif
