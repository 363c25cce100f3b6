/* Records on disk. Every call blocks, and one thread at a time may use a store. */
#ifndef STORE_STORE_H
#define STORE_STORE_H
#include "core/record.h"

/* Open or create the database and migrate it. One that is damaged, or from a later release, is
 * refused by name and left untouched. */
struct store *store_open(const char *path, struct error *err);
void store_close(struct store *store); /* Accepts NULL. */

/* Call `visit` for each record in byte order of key, until it fails. It borrows both arguments. */
typedef int store_visitor(void *context, const char *key, json_t *body, struct error *err);
int store_load(struct store *store, store_visitor *visit, void *context, struct error *err);

/* Durable when it returns COMMIT_DONE; otherwise `err` says what went wrong. */
enum commit_outcome store_commit(struct store *store, const struct batch *batch, struct error *err);

/* A new reference, or NULL (with ERROR_NOT_FOUND if there is no such record). */
json_t *store_get(struct store *store, const char *key, struct error *err);
#endif
