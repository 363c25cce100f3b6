/* A fleet file made ready for the controller, which cannot see the files beside it. */
#ifndef CLI_COMMANDS_FLEET_DOCUMENT_H
#define CLI_COMMANDS_FLEET_DOCUMENT_H
#include "base/json.h"

/* The controller takes no longer `ca` or `root`, so a larger file is refused here, with its line.
 */
#define FLEET_PEM_BYTES_MAX ((size_t)1 << 20)

struct fleet_document {
    json_t *json;    /* The body of an apply. */
    json_t *sources; /* The SHA-256 of each file that a `source` matched, by its local path. */
};

/* Build the document from `root`, the content of the file at `path`, which is left as it is:
 * - top-level keys that start with "x-" or "." only hold anchors, and are dropped;
 * - a `ca` or a `root` that names a file is replaced by the file's content;
 * - a check with `source` and no `sources` gains {path after expansion: SHA-256}.
 * On failure err->pointer leads to the key to blame. Call fleet_document_fini() either way. */
int fleet_document_build(struct fleet_document *document, json_t *root, const char *path,
                         struct error *err);
void fleet_document_fini(struct fleet_document *document);

/* Replace the `ca` of an entry that comes from flags by the content of the file that it names. A
 * relative name starts from the current folder. */
int fleet_document_inline_ca(json_t *entry, struct error *err);
#endif
