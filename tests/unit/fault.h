/* A crash or a full disk that strikes at a chosen system call, for tests that sweep them all. */
#ifndef TESTS_UNIT_FAULT_H
#define TESTS_UNIT_FAULT_H
#include <errno.h>
#include <signal.h>
#include <stdbool.h>

enum fault { FAULT_CRASH, FAULT_FULL_DISK };
static enum fault fault;
static long calls_to_fault; /* 0: never. */
static bool disk_is_full;

/* A full disk stays full, and refuses all that needs a block. */
static bool strikes(bool needs_room)
{
    if (calls_to_fault > 0 && --calls_to_fault == 0) {
        if (fault == FAULT_CRASH)
            raise(SIGKILL);
        disk_is_full = true;
    }
    if (disk_is_full && needs_room)
        errno = ENOSPC;
    return disk_is_full && needs_room;
}
#endif
