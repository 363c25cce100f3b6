/* Whether a check's probe and its fix each fit in one message to an agent. Every key has a limit
 * of its own, but together, or once JSON has escaped them, they can exceed a message. */
#ifndef CORE_SPEC_CHECK_SIZE_H
#define CORE_SPEC_CHECK_SIZE_H
#include "checks/check.h"

/* The most that one probe or fix is given, as JSON: a frame of the link, less room for the rest of
 * the message. */
#define CHECK_MESSAGE_BYTES_MAX ((2U << 20) - 4096)

/* Refuse a spec that is too large, and blame its largest key. */
int check_size_validate(const struct check_kind *kind, json_t *spec, struct error *err);

/* A policy's `after` travels with every fix, so a hook must be short. */
#define HOOK_BYTES_MAX 16384
int check_size_validate_hook(const json_t *argv, struct error *err);
#endif
