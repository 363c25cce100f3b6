/* Reads the INI form of an inventory. No error quotes a line, since any line may have a password.
 */
#ifndef FORMATS_INVENTORY_INI_H
#define FORMATS_INVENTORY_INI_H
#include "formats/inventory_model.h"

/* `text` has been through yaml_text_decode() and inventory_text_plain(). */
int inventory_read_ini(struct inventory *inventory, const char *name, const struct buf *text,
                       struct error *err);
#endif
