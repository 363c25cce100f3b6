/* The in-memory hosts of a swarm, which start alike. A JSON document describes them:
 *   files     {PATH: content}; any other file is absent. In a content, ${subcloud} and ${host}
 *             stand for each host's own names
 *   packages  {NAME: version, or null if absent}; any other is at version 1.0
 *   delay_ms  how long each probe takes
 * Facts that all hosts share are made once, when the document is read. */
#ifndef SWARM_HOSTS_H
#define SWARM_HOSTS_H
#include "base/json.h"

/* The file is parsed on the loop that sends the pulses. A larger one is refused. */
#define HOSTS_FILE_BYTES_MAX (16 << 20)

/* A NULL `path` is an empty document. */
struct hosts *hosts_read(const char *path, struct error *err);
void hosts_free(struct hosts *hosts); /* Accepts NULL. */

/* What fixes have changed on a host, which takes precedence over the document. Each may be NULL,
 * and is replaced, never altered. */
struct host_changes {
    json_t *files;   /* By path: the facts of each file that a fix has changed. */
    json_t *patches; /* As in the facts of the kind `patch`. */
};

/* What sets one host apart from the others. */
struct swarm_host {
    char *subcloud, *name;
    struct host_changes changes;
};

/* New facts of what a real agent would watch: a file by its path, or a package by its name. They
 * may be shared, so they must not be altered. */
typedef json_t *hosts_look_fn(const struct hosts *hosts, const struct swarm_host *host,
                              const char *subject);
hosts_look_fn hosts_file_facts;

/* What a real probe would find, and after how long. */
struct probe_finding {
    json_t *facts; /* The caller's reference; or NULL, and the next two are set. */
    const char *error_class;
    struct error error;
    int64_t delay_ms;

    /* If a real agent would notice a change of the facts, how to look again; otherwise NULL. */
    hosts_look_fn *look;
    const char *subject; /* Borrowed from the input. */
};

void hosts_probe(const struct hosts *hosts, const struct swarm_host *host, const char *kind,
                 const json_t *input, int64_t timeout_ms, struct probe_finding *finding);

/* New facts of a file: with this hash, or missing if that is NULL. `mode` may be NULL. */
json_t *hosts_file_new(const char *sha256, const char *mode);
#endif
