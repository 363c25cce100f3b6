/* Fleet files made into one document for the controller, which cannot see the files beside them. */
#ifndef CLI_FLEET_FLEET_DOCUMENT_H
#define CLI_FLEET_FLEET_DOCUMENT_H
#include "checks/check.h"
#include "cli/fleet/fleet_files.h"

/* The controller takes no longer `ca` or `root`, so a larger file is refused here, with its line.
 */
#define FLEET_PEM_BYTES_MAX ((size_t)1 << 20)

/* Templates travel within the document. A larger one is refused, and so are more than would fit in
 * a request. */
#define FLEET_TEMPLATE_BYTES_MAX ((size_t)CHECK_CONTENT_BYTES_MAX)
#define FLEET_TEMPLATES_BYTES_MAX ((size_t)64 << 20)

struct fleet_document {
    json_t *json;     /* The body of an apply. */
    json_t *sources;  /* The SHA-256 of each file that a `source` matched, by its local path. */
    json_t *warnings; /* Texts. */
};

/* Build the document from the sections of all the files, which are left as they are:
 * - an entry that two of them declare is refused;
 * - top-level keys that only hold anchors are dropped;
 * - a `ca` or a `root` that names a file is replaced by the file's content;
 * - a check with `source` and no `sources` gains {path after expansion: SHA-256};
 * - a check with `template` and no `templates` gains {path after expansion: text}.
 * An error begins with its file and line. Call fleet_document_fini() either way. */
int fleet_document_build(struct fleet_document *document, const struct fleet_files *files,
                         struct error *err);
void fleet_document_fini(struct fleet_document *document);

/* Replace the `ca` of an entry that comes from flags by the content of the file that it names. A
 * relative name starts from the current folder. */
int fleet_document_inline_ca(json_t *entry, struct error *err);
#endif
