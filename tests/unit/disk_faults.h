/* Lets a fault (fault.h) strike at each call by which a transaction changes the disk. */
#ifndef TESTS_UNIT_DISK_FAULTS_H
#define TESTS_UNIT_DISK_FAULTS_H
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fault.h"

/* These take the place of the C library's. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return strikes(false) ? -1 : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int unlinkat(int folder, const char *name, int flags)
{
    return strikes(false) ? -1 : (int)syscall(SYS_unlinkat, folder, name, flags);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    return strikes(true) ? -1 : (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int symlinkat(const char *target, int folder, const char *name)
{
    return strikes(true) ? -1 : (int)syscall(SYS_symlinkat, target, folder, name);
}

int mkdirat(int folder, const char *name, mode_t mode)
{
    return strikes(true) ? -1 : (int)syscall(SYS_mkdirat, folder, name, mode);
}

int fsync(int fd)
{
    struct stat status;
    return strikes(fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) ? -1 : 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif
