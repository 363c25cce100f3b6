/* What dcmanager knows of a subcloud or a group and Muster does not, kept in the core's notes:
 *
 *   note/dc-subcloud:NAME   id, created_at, updated_at, location, network, options
 *   note/dc-group:NAME      id, created_at, updated_at, description, serial_limit
 *   note/dc-last-ids        the last id given for each kind; none is given twice
 *
 * Muster's own API writes no such note, so an object is numbered when a client here first sees it.
 */
#ifndef DCMANAGER_COMMON_NOTES_H
#define DCMANAGER_COMMON_NOTES_H
#include "api/frame/route.h"

#define DC_NOTE_KEY "note/%s"

enum dc_kind { DC_SUBCLOUD, DC_GROUP };

const struct index *dc_objects(const struct fleet *fleet, enum dc_kind kind);

json_t *dc_note(const struct fleet *fleet, enum dc_kind kind, const char *name); /* Or NULL. */
int64_t dc_id(const struct fleet *fleet, enum dc_kind kind, const char *name);

/* The plan of a route that only reads: number what is new, and forget what is gone. */
route_plan dc_plan_numbers;

/* Number the object as part of a change, unless it has a note. */
void dc_note_ensure(const struct fleet *fleet, struct change *change, enum dc_kind kind,
                    const char *name);

/* The note that the object will have after the change, for the plan to edit. If `old_name` is not
 * NULL the note moves from there; if it is, the object is new. Call it once for each object. */
json_t *dc_note_edit(const struct fleet *fleet, struct change *change, enum dc_kind kind,
                     const char *old_name, const char *name);
void dc_note_delete(struct change *change, enum dc_kind kind, const char *name);

/* By id or by name; NULL with ERROR_NOT_FOUND. */
const struct subcloud *dc_find_subcloud(const struct fleet *fleet, const char *reference,
                                        struct error *err);
const struct group *dc_find_group(const struct fleet *fleet, const char *reference,
                                  struct error *err);

/* Refuse a new name that a client would take for something else. */
int dc_name_check(enum dc_kind kind, const char *name, struct error *err);

const char *dc_group_name(const struct group *group); /* The default one is "Default". */
#endif
