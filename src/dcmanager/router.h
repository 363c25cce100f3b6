/* The API that StarlingX's clients speak: Keystone's token route, dcmanager v1.0, sw-patch and
 * software. */
#ifndef DCMANAGER_ROUTER_H
#define DCMANAGER_ROUTER_H
#include "api/frame/router.h"

extern const struct router dcmanager_router; /* For api_serve(). */
#endif
