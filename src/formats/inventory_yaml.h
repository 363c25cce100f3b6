/* Reads the YAML form of an inventory, and the JSON that `ansible-inventory --list` prints. The
 * JSON has lists where the YAML has mappings, and keeps the hosts' variables apart under _meta. */
#ifndef FORMATS_INVENTORY_YAML_H
#define FORMATS_INVENTORY_YAML_H
#include "formats/inventory_model.h"

/* `text` has been through yaml_text_decode() and inventory_text_plain(). */
int inventory_read_yaml(struct inventory *inventory, const char *name, const struct buf *text,
                        struct error *err);
#endif
