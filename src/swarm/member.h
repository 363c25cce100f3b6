/* One agent of a swarm: real credentials and a real session, in front of an in-memory host. */
#ifndef SWARM_MEMBER_H
#define SWARM_MEMBER_H
#include "base/log.h"
#include "link/session.h"
#include "swarm/hosts.h"
#include "sys/runner.h"

/* What all members share. */
struct swarm_shared {
    struct runner runner;
    struct dialer *dialer;
    const char *state;
    struct token *token; /* NULL if none was given. */
    struct hosts *hosts;
    bool log_fixes;
    size_t online;
    struct log_limit warnings;
};

/* The host is host-NUMBER of the subcloud. */
struct member *member_new(struct swarm_shared *shared, const char *subcloud, size_t number,
                          struct error *err);
void member_free(struct member *member);

/* The shared `hosts` has replaced `before`: give notice of each watched check that has changed. */
void member_review(struct member *member, const struct hosts *before);
#endif
