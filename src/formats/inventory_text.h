/* Mends an inventory that was pasted from a web page. Only its names and addresses are wanted, and
 * those are ASCII, so look-alikes can be made plain in the whole text before it is read. */
#ifndef FORMATS_INVENTORY_TEXT_H
#define FORMATS_INVENTORY_TEXT_H
#include <stdbool.h>

#include "base/buf.h"

/* A copy with plain spaces and line breaks for odd ones, and with no invisible characters. */
struct buf inventory_text_plain(const struct buf *text, bool is_yaml);
#endif
