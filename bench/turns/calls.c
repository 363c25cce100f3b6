/* Stands in for the functions that can block, and tells the recorder before it calls the real one.
 * The dynamic linker prefers a program's own definitions, so calls inside libraries come here too.
 * That covers libpq and libcurl, which wait in poll().
 *
 * Reading and writing ordinary files, and taking a mutex, do not count as blocking. */
#undef _FORTIFY_SOURCE /* It would define some of these functions inline. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <semaphore.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder.h"

/* An old dlsym() would find the condition variables from before glibc 2.3.2. */
static void *find_real(void *_Atomic *found, const char *name)
{
    void *real = atomic_load(found);
    if (!real) {
        real = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
        real = real ? real : dlsym(RTLD_NEXT, name);
        atomic_store(found, real);
    }
    return real;
}

/* Define the function `name`. A call counts if the condition `blocks` holds for its arguments. */
#define WATCH(type, name, parameters, arguments, blocks)                \
    type name parameters                                                \
    {                                                                   \
        static void *_Atomic found;                                     \
        int cause = errno;                                              \
        __typeof__(name) *real = find_real(&found, #name);              \
        if (recorder_is_watching() && (blocks))                         \
            recorder_note_blocking(#name);                              \
        errno = cause;                                                  \
        return real arguments; /* NOLINT(bugprone-macro-parentheses) */ \
    }

static bool is_blocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && !(flags & O_NONBLOCK);
}

static bool read_would_wait(int fd)
{
    return is_blocking(fd) && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0;
}

static bool connect_would_wait(int fd)
{
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
    return type == SOCK_STREAM && is_blocking(fd);
}

/* Collecting a child that is known to have ended is no wait. */
static bool child_would_wait(idtype_t type, id_t id, int options)
{
    siginfo_t info = {0};
    return !(options & WNOHANG) && waitid(type, id, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid == 0;
}

static bool needs_look_up(const char *host, const struct addrinfo *hints)
{
    struct in6_addr address;
    return host && !(hints && hints->ai_flags & AI_NUMERICHOST) &&
           inet_pton(AF_INET, host, &address) != 1 && inet_pton(AF_INET6, host, &address) != 1;
}

static bool is_wait(const struct timespec *timeout)
{
    return !timeout || timeout->tv_sec > 0 || timeout->tv_nsec > 0;
}

/* A turn ends where libevent asks for events. Another library's epoll, such as libmicrohttpd's, is
 * only a part of a turn, and blocks if it waits. */
static bool ends_turn(const void *caller)
{
    static const void *in_libevent, *elsewhere; /* The latest of each, as dladdr() is slow. */
    if (caller != in_libevent && caller != elsewhere) {
        Dl_info info;
        bool found = dladdr(caller, &info) && strstr(info.dli_fname, "/libevent");
        *(found ? &in_libevent : &elsewhere) = caller;
    }
    if (caller == in_libevent)
        recorder_end_turn();
    return caller == in_libevent;
}

/* What _FORTIFY_SOURCE turns some calls into. */
/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
int __poll_chk(struct pollfd *fds, nfds_t count, int ms, size_t room);
ssize_t __read_chk(int fd, void *data, size_t size, size_t room);

/* clang-format off */

/* The disk. */
WATCH(int, fsync, (int fd), (fd), true)
WATCH(int, fdatasync, (int fd), (fd), true)
WATCH(int, syncfs, (int fd), (fd), true)
WATCH(int, sync_file_range, (int fd, off64_t from, off64_t size, unsigned flags),
      (fd, from, size, flags), flags & (SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER))
WATCH(int, flock, (int fd, int how), (fd, how), !(how & (LOCK_NB | LOCK_UN)))
WATCH(int, sqlite3_step, (sqlite3_stmt *statement), (statement), true)

/* Time. */
WATCH(unsigned, sleep, (unsigned seconds), (seconds), true)
WATCH(int, usleep, (useconds_t us), (us), true)
WATCH(int, nanosleep, (const struct timespec *time, struct timespec *left), (time, left), true)
WATCH(int, clock_nanosleep,
      (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
      (clock, flags, time, left), true)

/* Sockets and pipes. */
WATCH(int, epoll_wait, (int fd, struct epoll_event *events, int count, int ms),
      (fd, events, count, ms), !ends_turn(__builtin_return_address(0)) && ms != 0)
WATCH(int, poll, (struct pollfd *fds, nfds_t count, int ms), (fds, count, ms), ms != 0)
WATCH(int, __poll_chk, (struct pollfd *fds, nfds_t count, int ms, size_t room),
      (fds, count, ms, room), ms != 0)
WATCH(int, ppoll,
      (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
      (fds, count, time, mask), is_wait(time))
WATCH(int, select, (int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *time),
      (count, in, out, odd, time), !time || time->tv_sec > 0 || time->tv_usec > 0)
WATCH(int, connect, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), (fd, to, size),
      connect_would_wait(fd))
WATCH(ssize_t, read, (int fd, void *data, size_t size), (fd, data, size), read_would_wait(fd))
WATCH(ssize_t, __read_chk, (int fd, void *data, size_t size, size_t room), (fd, data, size, room),
      read_would_wait(fd))
WATCH(ssize_t, recv, (int fd, void *data, size_t size, int flags), (fd, data, size, flags),
      !(flags & MSG_DONTWAIT) && read_would_wait(fd))

/* Names. Those of users and groups may come from a directory server. */
WATCH(int, getaddrinfo,
      (const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **list),
      (host, port, hints, list), needs_look_up(host, hints))
WATCH(int, getnameinfo,
      (const struct sockaddr *address, socklen_t size, char *host, socklen_t host_size, char *port,
       socklen_t port_size, int flags),
      (address, size, host, host_size, port, port_size, flags), host && !(flags & NI_NUMERICHOST))
WATCH(struct passwd *, getpwnam, (const char *name), (name), true)
WATCH(struct passwd *, getpwuid, (uid_t id), (id), true)
WATCH(struct group *, getgrnam, (const char *name), (name), true)
WATCH(struct group *, getgrgid, (gid_t id), (id), true)
WATCH(int, getpwuid_r, (uid_t id, struct passwd *user, char *text, size_t size, struct passwd **out),
      (id, user, text, size, out), true)

/* Children and threads. */
WATCH(pid_t, waitpid, (pid_t pid, int *status, int options), (pid, status, options),
      child_would_wait(pid > 0 ? P_PID : P_ALL, (id_t)pid, options))
WATCH(int, waitid, (idtype_t type, id_t id, siginfo_t *info, int options),
      (type, id, info, options), child_would_wait(type, id, options))
WATCH(int, pthread_join, (pthread_t thread, void **result), (thread, result), true)
WATCH(int, pthread_cond_wait, (pthread_cond_t *condition, pthread_mutex_t *mutex),
      (condition, mutex), true)
WATCH(int, pthread_cond_timedwait,
      (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until),
      (condition, mutex, until), true)
WATCH(int, sem_wait, (sem_t *semaphore), (semaphore), true)

/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
