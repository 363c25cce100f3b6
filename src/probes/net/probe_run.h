/* Network probes, which run on an event loop: thousands at once in the controller, or one in the
 * agent's worker. A probe_run is one run of such a probe, under one deadline.
 *
 * A probe is a chain of steps. Each step ends by doing exactly one thing: it names the next step,
 * with probe_run_offload() or one of the calls after it, or it ends the run. If what a step waits
 * for fails or comes too late, the run ends with that error and no further step. */
#ifndef PROBES_NET_PROBE_RUN_H
#define PROBES_NET_PROBE_RUN_H
#include <openssl/x509_vfy.h>

#include "http/client.h"
#include "probes/frame/probe.h"
#include "sys/pool.h"

struct probe_run;
typedef void probe_run_step(struct probe_run *run);

/* Work that blocks, and so runs on a thread. It may touch only the run's own members. */
typedef int probe_run_work(struct probe_run *run, struct error *err);

struct network_probe {
    probe_run_step *start;
    size_t state_bytes;
    void (*release)(void *state); /* Optional. Free what the state holds. */
    unsigned files;               /* The most descriptors that the probe has open at once. */
};

/* An outcome has either facts or an error, whose class is "timeout", "unreachable", "denied" or
 * "failed". */
struct probe_run_outcome {
    json_t *facts;
    const char *error_class;
    struct error err;
};

/* The outcome is only for the time of the call, and the run is gone by then. */
typedef void probe_run_done(void *context, const struct probe_run_outcome *outcome);

struct probe_run {
    /* These members are for the probe to use. The run frees all of them. */
    json_t *input;
    void *state;                   /* Zeroed at first. */
    json_t *facts;                 /* What probe_run_conclude() answers. */
    X509_STORE *trusted;           /* For probe_run_fetch() and chain_examine(). */
    STACK_OF(X509) * served;       /* After probe_run_handshake(). */
    struct http_response response; /* After probe_run_fetch(). */
    const struct root *root;       /* Where its files are. */
    struct trust_cache *trust_cache;
    int64_t deadline_ms;

    /* Optional: takes a failed fetch or work, in `err`, and the run goes on. */
    probe_run_step *rescue;
    struct error err;

    /* A step that waits for something of its own, which `release` must cancel, describes it here
     * for the timeout's message: "no answer from HOST". */
    const char *awaited;

    /* The rest is probe_run.c's. */
    struct network *network;
    const struct network_probe *probe;
    probe_run_done *done; /* NULL once it has ended. */
    void *context;
    int64_t timeout_ms;
    struct event *timer;
    probe_run_step *next;
    struct handshake *handshake;
    struct http_call *call;
    probe_run_work *work; /* Set while `pool` has the run. */
    struct pool *pool;
    struct job job;
    bool failed;
};

/* What runs share: threads, DNS look-ups and TLS contexts. It borrows `root`. */
struct network *network_new(struct event_base *loop, const struct root *root, struct error *err);

/* Every run must have ended or been cancelled. Accepts NULL. */
void network_free(struct network *network);

/* `done` is called once, later. `input` is copied. */
struct probe_run *probe_run_start(struct network *network, const struct network_probe *probe,
                                  json_t *input, int64_t timeout_ms, probe_run_done *done,
                                  void *context);

/* `done` will not be called. */
void probe_run_cancel(struct probe_run *run);

/* Make one run on a loop of its own, for the worker. The caller frees the facts. */
struct probe_run_outcome probe_run_blocking(const struct network_probe *probe,
                                            const struct probe_context *context, json_t *input);

/* The rest are for a probe's steps to call. */

/* Run `work` on a thread, and then `next` on the loop. */
void probe_run_offload(struct probe_run *run, probe_run_work *work, probe_run_step *next);

/* As probe_run_offload(), but on other threads, so that a hung file system holds up no probe that
 * reads no file. */
void probe_run_read_files(struct probe_run *run, probe_run_work *work, probe_run_step *next);

/* Make a TLS handshake, after asking for TLS by the input's `starttls` if it has one. */
void probe_run_handshake(struct probe_run *run, const char *address, const char *server_name,
                         probe_run_step *next);

/* Make an HTTP request. This fills in its trust, and its timeout unless it has one. */
void probe_run_fetch(struct probe_run *run, struct http_request request, probe_run_step *next);

void probe_run_conclude(struct probe_run *run);
void probe_run_fail(struct probe_run *run, const struct error *err);
#endif
