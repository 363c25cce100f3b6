/* One host under several spellings of its name (base/host_name.h), as when an inventory has web01
 * and the machine calls itself WEB01.
 *
 * A host keeps the name that it was first given, since its certificate and its history hold that.
 * Its record lists as "aliases" the other spellings under which it has joined or been declared, and
 * selectors match those too. So a selector never comes to match a host without a change to it.
 *
 * A subcloud may have stored hosts whose names differ only in spelling. Each is then found by its
 * own name alone. */
#ifndef CORE_MODEL_HOST_SPELLING_H
#define CORE_MODEL_HOST_SPELLING_H
#include "core/model/fleet.h"

#define HOST_ALIASES_MAX 8 /* A further spelling of one host's name is refused. */

/* Call these as a host enters its subcloud, and as it leaves. */
void host_spelling_enter(struct host *host);
void host_spelling_leave(const struct host *host);

/* Set *host to the host that `name` means, or to NULL. Fails if the name might mean either of two.
 * `subcloud` may be NULL. */
int host_spelling_find(const struct subcloud *subcloud, const char *name, struct host **host,
                       struct error *err);

/* Note in the new record of the host `name` that it was spelled this way. */
int host_spelling_note(json_t *record, const char *name, const char *spelling, struct error *err);

/* Sort the keys of `hosts` by the host that they mean: {NAME: [SPELLING...]}, where NAME is the one
 * that it has or is to get. `subcloud` may be NULL. */
json_t *host_spellings_group(const struct subcloud *subcloud, json_t *hosts, struct error *err);
#endif
