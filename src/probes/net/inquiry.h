/* Network probes, which run on an event loop: thousands at once in the controller, or one in the
 * agent's worker. An inquiry is one run of such a probe, under one deadline.
 *
 * A probe is a chain of steps. Each step ends by doing exactly one thing: it names the next step,
 * with inquiry_offload() or one of the calls after it, or it ends the inquiry. If what a step waits
 * for fails or comes too late, the inquiry ends with that error and no further step. */
#ifndef PROBES_NET_INQUIRY_H
#define PROBES_NET_INQUIRY_H
#include <openssl/x509_vfy.h>

#include "http/client.h"
#include "probes/frame/probe.h"
#include "sys/pool.h"

struct inquiry;
typedef void inquiry_step(struct inquiry *inquiry);

/* Work that blocks, and so runs on a thread. It may touch only the inquiry's own members. */
typedef int inquiry_work(struct inquiry *inquiry, struct error *err);

struct network_probe {
    inquiry_step *start;
    size_t state_bytes;
    void (*release)(void *state); /* Optional. Free what the state holds. */
    unsigned files;               /* The most descriptors that the probe has open at once. */
};

/* An outcome has either facts or an error, whose class is "timeout", "unreachable", "denied" or
 * "failed". */
struct inquiry_outcome {
    json_t *facts;
    const char *error_class;
    struct error err;
};

/* The outcome is only for the time of the call, and the inquiry is gone by then. */
typedef void inquiry_done(void *context, const struct inquiry_outcome *outcome);

struct inquiry {
    /* These members are for the probe to use. The inquiry frees all of them. */
    json_t *input;
    void *state;                   /* Zeroed at first. */
    json_t *facts;                 /* What inquiry_conclude() answers. */
    X509_STORE *trusted;           /* For inquiry_fetch() and chain_examine(). */
    STACK_OF(X509) * served;       /* After inquiry_handshake(). */
    struct http_response response; /* After inquiry_fetch(). */
    const struct root *root;       /* Where its files are. */
    struct trust_cache *trust_cache;
    int64_t deadline_ms;

    /* Optional: takes a failed fetch or work, in `err`, and the inquiry goes on. */
    inquiry_step *rescue;
    struct error err;

    /* A step that waits for something of its own, which `release` must cancel, describes it here
     * for the timeout's message: "no answer from HOST". */
    const char *awaited;

    /* The rest is inquiry.c's. */
    struct network *network;
    const struct network_probe *probe;
    inquiry_done *done; /* NULL once it has ended. */
    void *context;
    int64_t timeout_ms;
    struct event *timer;
    inquiry_step *next;
    struct handshake *handshake;
    struct http_call *call;
    inquiry_work *work; /* Set while `pool` has the inquiry. */
    struct pool *pool;
    struct job job;
    bool failed;
};

/* What inquiries share: threads, DNS look-ups and TLS contexts. It borrows `root`. */
struct network *network_new(struct event_base *loop, const struct root *root, struct error *err);

/* Every inquiry must have ended or been cancelled. Accepts NULL. */
void network_free(struct network *network);

/* `done` is called once, later. `input` is copied. */
struct inquiry *inquiry_start(struct network *network, const struct network_probe *probe,
                              json_t *input, int64_t timeout_ms, inquiry_done *done, void *context);

/* `done` will not be called. */
void inquiry_cancel(struct inquiry *inquiry);

/* Run one inquiry on a loop of its own, for the worker. The caller frees the facts. */
struct inquiry_outcome inquiry_run(const struct network_probe *probe,
                                   const struct probe_context *context, json_t *input);

/* The rest are for a probe's steps to call. */

/* Run `work` on a thread, and then `next` on the loop. */
void inquiry_offload(struct inquiry *inquiry, inquiry_work *work, inquiry_step *next);

/* As inquiry_offload(), but on other threads, so that a hung file system holds up no probe that
 * reads no file. */
void inquiry_read_files(struct inquiry *inquiry, inquiry_work *work, inquiry_step *next);

/* Make a TLS handshake, after asking for TLS by the input's `starttls` if it has one. */
void inquiry_handshake(struct inquiry *inquiry, const char *address, const char *server_name,
                       inquiry_step *next);

/* Make an HTTP request. This fills in its trust, and its timeout unless it has one. */
void inquiry_fetch(struct inquiry *inquiry, struct http_request request, inquiry_step *next);

void inquiry_conclude(struct inquiry *inquiry);
void inquiry_fail(struct inquiry *inquiry, const struct error *err);
#endif
