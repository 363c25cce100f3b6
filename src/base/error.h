/* Why something failed, in words for the operator. A function that takes `struct error *` returns
 * -1 (or NULL) with it filled in, and leaves it alone on success. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H
#include <stdbool.h>

#include "base/mem.h"

enum error_kind {
    ERROR_FAILED,      /* Not the caller's mistake. */
    ERROR_INVALID,     /* Bad input. */
    ERROR_NOT_FOUND,   /* No such object. */
    ERROR_CONFLICT,    /* Good input that the present state rules out. */
    ERROR_DENIED,      /* Credentials refused. */
    ERROR_UNAVAILABLE, /* Worth trying again later. */
};

struct error {
    enum error_kind kind;
    int errnum; /* From error_from_errno(), or 0. */
    char text[768];
    char pointer[512]; /* RFC 6901: the place in a document, if the error lies in one. */
};

/* Each of these returns -1. error_set() and error_from_errno() give ERROR_FAILED. */
int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_as(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
int error_from_errno(struct error *err, int errnum, const char *format, ...) PRINTF_LIKE(3, 4);

/* Put "context: " before the text. */
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Put `key` before the pointer, on the way out of the member of that name. */
int error_within(struct error *err, const char *key);

/* Whether this machine ran out of descriptors or memory, which is no fault of a peer. */
bool error_is_shortage(const struct error *err);

#define error_invalid(err, ...) error_as((err), ERROR_INVALID, __VA_ARGS__)
#endif
