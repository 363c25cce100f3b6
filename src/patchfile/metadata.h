/* Turns a patch's metadata.xml into an item of the catalogue, and back. */
#ifndef PATCHFILE_METADATA_H
#define PATCHFILE_METADATA_H
#include "base/json.h"

json_t *metadata_parse(const char *xml, size_t length, struct error *err);
void metadata_write(struct buf *out, json_t *item);
#endif
