/* The controller's certificate authority, kept in its data folder. */
#ifndef CONTROLLER_AUTHORITY_H
#define CONTROLLER_AUTHORITY_H
#include <stdbool.h>

#include "base/error.h"

/* Load it, or make it on the first start (`may_create`); DIR/ca.pem is its certificate. A crash
 * while making it leaves nothing that stops the next start. */
struct authority *authority_open(const char *data_folder, bool may_create, struct error *err);
void authority_free(struct authority *authority); /* Accepts NULL. */

/* A fresh key and certificate chain (PEM, to be freed) for serving HTTPS under these DNS names and
 * IP addresses (NULL-terminated). */
int authority_issue_server(const struct authority *authority, const char *const *names,
                           char **certificate, char **key, struct error *err);

/* A join token, to be freed. `addresses` are HOST:PORT, NULL-terminated. */
char *authority_join_token(const struct authority *authority, const char *const *addresses,
                           const char *secret);
#endif
