/* Waiting for the lock files of dpkg, apt and rpm, which all use fcntl() locks. The fix's output
 * and the agent's log say who is waited for. A wait fails shortly before the fix's deadline, with
 * ERROR_CONFLICT. */
#ifndef PROBES_PACKAGE_LOCK_H
#define PROBES_PACKAGE_LOCK_H
#include "probes/frame/probe.h"

/* Take the lock at a path in the root. It is held until the returned descriptor is closed. */
int package_lock(struct fix_context *context, const char *path, struct error *err);

/* Only wait until the lock is free, for a program that takes it itself but would not wait. */
int package_lock_await(struct fix_context *context, const char *path, struct error *err);
#endif
