/* The API that StarlingX's clients speak: Keystone's token route, dcmanager v1.0, sw-patch and
 * software. */
#ifndef DCMANAGER_DIALECT_H
#define DCMANAGER_DIALECT_H
#include "api/api.h"

extern const struct dialect dcmanager_dialect; /* For api_serve(). */
#endif
