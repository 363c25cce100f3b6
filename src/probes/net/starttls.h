/* The talk in plain text by which a client asks a server to begin TLS. Does no I/O. */
#ifndef PROBES_NET_STARTTLS_H
#define PROBES_NET_STARTTLS_H
#include "base/buf.h"
#include "base/error.h"

/* A greeting takes a few lines. A server that says more than this before TLS is a probe error. */
#define STARTTLS_HEARD_BYTES_MAX 16384

/* `protocol` is "smtp", "imap", "ldap" or "postgres". */
struct starttls *starttls_new(const char *protocol, struct error *err);

/* Accepts NULL. */
void starttls_free(struct starttls *talk);

/* What is to be sent before the server is heard again. The caller consumes what it has sent. */
NEVER_NULL struct buf *starttls_unsent(struct starttls *talk);

/* Take bytes from the server. The error has no subject: "refuses STARTTLS: 502 no". */
int starttls_hear(struct starttls *talk, const char *bytes, size_t length, struct error *err);

/* Whether the server now waits for the TLS handshake. */
bool starttls_is_agreed(const struct starttls *talk);
#endif
