/* Unpacking a .patch file into a transaction. The archive is read twice: first to plan, since the
 * journal must name each path before any is touched, and then to write the files. */
#ifndef PROBES_PATCH_PAYLOAD_H
#define PROBES_PATCH_PAYLOAD_H
#include "probes/fs/transaction.h"
#include "probes/patch/debs.h"
#include "probes/patch/layers.h"

/* The scripts that a payload may have. */
#define POST_INSTALL "post-install"
#define POST_REMOVE "post-remove"

/* The patch, and what receives its entries. All of it is borrowed. */
struct payload_config {
    const struct probe_context *host;
    const char *id;
    struct file_plan *plan;
    struct transaction *transaction;
    struct patch_layers *layers;
    struct patch_debs *debs;
};

/* `archive` is the open .patch file, which the caller closes. */
NEVER_NULL struct patch_payload *payload_new(const struct payload_config *config, int archive);
void payload_free(struct patch_payload *payload);

int payload_plan(struct patch_payload *payload, struct error *err);

/* What the planning found, folders aside. */
bool payload_has(const struct patch_payload *payload, const char *path);
size_t payload_count(const struct patch_payload *payload);

/* Write every entry, once the transaction has begun, and put the files' hashes in the new record.
 * The scripts are written among the records. */
int payload_stage(struct patch_payload *payload, struct error *err);
#endif
