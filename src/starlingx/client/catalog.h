/* Where a subcloud's services are, as its Keystone's catalog says. Pure. */
#ifndef STARLINGX_CLIENT_CATALOG_H
#define STARLINGX_CLIENT_CATALOG_H
#include "base/json.h"

enum service { SERVICE_SYSINV, SERVICE_FM, SERVICE_PATCHING, SERVICE_USM, SERVICE_VIM };
#define SERVICE_COUNT 5
extern const char *const service_names[SERVICE_COUNT];

/* The HOST:PORT of each service's admin endpoint, or NULL if it has none that uses HTTPS. */
struct service_catalog {
    char *addresses[SERVICE_COUNT];
    char *region; /* The region of those endpoints. */
};

/* Read the endpoints of `region`. With NULL that is the subcloud's only region, or else the one
 * that has its name. `catalog` starts empty, and stays so on failure. */
int catalog_read(struct service_catalog *catalog, json_t *entries, const char *region,
                 const char *subcloud, struct error *err);
void catalog_copy(struct service_catalog *to, const struct service_catalog *from);
void catalog_fini(struct service_catalog *catalog);
#endif
