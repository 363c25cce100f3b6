/* What an operator may declare about a subcloud and about a host. The functions follow the
 * pattern that group_spec.h describes. */
#ifndef CORE_SPEC_SUBCLOUD_SPEC_H
#define CORE_SPEC_SUBCLOUD_SPEC_H
#include "base/json.h"

#define LABELS_MAX 1024 /* A host of a Kolla inventory is in several hundred groups. */

/* How the controller reaches a subcloud: by its hosts' agents, by its StarlingX API, or only with
 * probes over the network. */
enum access { ACCESS_AGENT, ACCESS_STARLINGX, ACCESS_NONE };

/* A managed subcloud is audited and may be fixed, an observed one is only audited, and an unmanaged
 * one is neither. */
enum management { MANAGEMENT_MANAGED, MANAGEMENT_OBSERVED, MANAGEMENT_UNMANAGED };

/* The words for those two enums, in their order, then NULL. */
extern const char *const access_names[];
extern const char *const management_names[];

/* Whether the controller reaches such a subcloud through its own API; see health/poll.h. */
bool access_is_polled(enum access access);

struct subcloud_spec {
    json_t *json;
    const char *group;
    enum access access;
    enum management management;
    const char *address;  /* Or NULL. */
    const char *timezone; /* Or NULL. */
    json_t *labels;       /* Or NULL. */
    json_t *vars;         /* Or NULL. */
};

struct host_spec {
    json_t *json;
    const char *address; /* As declared, or NULL. */
    json_t *labels;      /* Or NULL. */
    json_t *vars;        /* Or NULL. */
    json_t *aliases;     /* Other spellings of its name (model/host_spelling.h), or NULL. */
    bool locked;
    const char *key;       /* SHA-256 of its agent's public key; NULL until it has joined. */
    const char *joined_at; /* RFC 3339, or NULL. */
};

json_t *subcloud_spec_read(json_t *written, struct error *err);
struct subcloud_spec subcloud_spec_decode(json_t *json);

json_t *host_spec_read(json_t *written, struct error *err); /* Reads address, labels and vars. */
struct host_spec host_spec_decode(json_t *json);

/* A host's record also holds its key, its lock and its aliases. These give a new object: what was
 * declared, and the record with that replaced. `record` may be NULL. */
json_t *host_spec_declared(json_t *record);
json_t *host_spec_replace(json_t *record, json_t *declared);
#endif
