/* The dashboard's files, which need no token as they hold no data, and the codes that sign in. */
#ifndef API_RESOURCES_DASHBOARD_H
#define API_RESOURCES_DASHBOARD_H
#include "base/digest.h"
#include "http/server.h"

#define SIGN_IN_CODES_MAX 64 /* A further one replaces the oldest. */
#define SIGN_IN_CODE_MS (5 * MINUTE_MS)

struct asset {
    const char *path;
    const unsigned char *bytes;
    size_t length;
};
extern const struct asset dashboard_assets[]; /* Built from web/; ends with a row of zeros. */

/* Only ever in memory. */
struct sign_in_code {
    struct digest hash;
    char *token; /* Of whoever asked for it; NULL once it is spent. */
    int64_t expires_ms;
};

struct dashboard {
    char *url; /* Of the API's port, or NULL. */
    struct sign_in_code codes[SIGN_IN_CODES_MAX];
    size_t next_code;
};

void dashboard_set_socket(struct dashboard *dashboard, int listening_fd, bool https);
void dashboard_fini(struct dashboard *dashboard);

/* Reply if the request is for one of its files. */
bool dashboard_serve(struct http_exchange *exchange);
#endif
