/* The in-memory hosts of a swarm, which are all alike. A JSON document describes them:
 *   files     {PATH: content}; any other file is absent
 *   packages  {NAME: version, or null if absent}; any other is at version 1.0
 *   delay_ms  how long each probe takes */
#ifndef SWARM_HOSTS_H
#define SWARM_HOSTS_H
#include "base/json.h"

/* The file is parsed on the loop that sends the pulses. A larger one is refused. */
#define HOSTS_FILE_BYTES_MAX (16 << 20)

json_t *hosts_read(const char *path, struct error *err);

/* What a real probe would find, and after how long. */
struct probe_finding {
    json_t *facts; /* The caller's; or NULL, and the next two are set. */
    const char *error_class;
    struct error error;
    int64_t delay_ms;
    bool watched; /* A real agent would notice if the facts changed. */
};

/* `hosts` may be NULL, which is an empty document. */
void hosts_probe(const json_t *hosts, const char *kind, const json_t *input, int64_t timeout_ms,
                 struct probe_finding *finding);

/* New facts of a file: with this hash, or missing if that is NULL. `mode` may be NULL. */
json_t *hosts_file_new(const char *sha256, const char *mode);

/* New facts of the file at `path`, from `fixed` (facts by path, or NULL) if it is there. */
json_t *hosts_file_facts(const json_t *hosts, const json_t *fixed, const char *path);
#endif
