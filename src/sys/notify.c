#include "sys/notify.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/clock.h"

/* A manager that reads nothing must not stop the loop. After this long the message is dropped. */
#define SEND_WAIT_MS SECOND_MS
/* The status is one line of `systemctl status`. A longer one is cut short. */
#define STATUS_BYTES_MAX 256
/* The watchdog is fed several times in its period, so that one late turn of the loop is
 * harmless. */
#define FEEDS_PER_PERIOD 4
#define US_PER_MS 1000

/* A process has one manager, as it has one log. */
static struct {
    int fd;
    struct sockaddr_un address;
    socklen_t address_length;
    int64_t watchdog_ms; /* 0 if there is none. */
    struct event *feeder;
    char status[STATUS_BYTES_MAX]; /* The last that was sent. */
} manager = {.fd = -1};

/* The socket is not connected, so that it still reaches a manager that has bound its own afresh. */
PRINTF_LIKE(1, 2) static bool tell(const char *format, ...)
{
    if (manager.fd < 0)
        return false;
    char message[2 * STATUS_BYTES_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    return TEMP_FAILURE_RETRY(sendto(manager.fd, message, strlen(message), MSG_NOSIGNAL,
                                     (struct sockaddr *)&manager.address,
                                     manager.address_length)) >= 0;
}

static void feed(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    tell("WATCHDOG=1");
}

/* The socket is kept, so that running out of descriptors does not starve the watchdog. */
static int open_socket(const char *name, struct error *err)
{
    size_t length = strlen(name);
    if ((name[0] != '/' && name[0] != '@') || length >= sizeof(manager.address.sun_path))
        return error_invalid(err, "NOTIFY_SOCKET does not name a Unix socket; unset it");
    manager.address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(manager.address.sun_path, name, length);
    if (name[0] == '@')
        manager.address.sun_path[0] = '\0';
    manager.address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);

    manager.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (manager.fd < 0)
        return error_from_errno(err, errno, "cannot make a socket for NOTIFY_SOCKET");
    struct timeval wait = clock_timeval(SEND_WAIT_MS);
    setsockopt(manager.fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));
    return 0;
}

static int64_t read_number(const char *variable, int64_t fallback)
{
    const char *text = getenv(variable);
    struct error ignored;
    int64_t number;
    return text && text_to_count(text, 0, INT64_MAX / 2, &number, &ignored) == 0 ? number
                                                                                 : fallback;
}

static void start_feeding(struct event_base *loop)
{
    bool ours = read_number("WATCHDOG_PID", getpid()) == getpid();
    manager.watchdog_ms = ours ? read_number("WATCHDOG_USEC", 0) / US_PER_MS : 0;
    if (manager.watchdog_ms == 0)
        return;
    struct timeval period = clock_timeval(manager.watchdog_ms / FEEDS_PER_PERIOD + 1);
    manager.feeder = event_new(loop, -1, EV_PERSIST, feed, NULL);
    event_add(manager.feeder, &period);
}

int notify_open(struct event_base *loop, struct error *err)
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !name[0])
        return 0;
    if (open_socket(name, err) < 0)
        return -1;
    start_feeding(loop);
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    unsetenv("WATCHDOG_PID");
    return 0;
}

void notify_close(void)
{
    if (manager.feeder)
        event_free(manager.feeder);
    if (manager.fd >= 0)
        close(manager.fd);
    manager.feeder = NULL;
    manager.fd = -1;
}

void notify_running(const char *format, ...)
{
    char status[STATUS_BYTES_MAX], text[2 * STATUS_BYTES_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    text_clean(status, sizeof(status), text, strlen(text)); /* A new line would be a command. */
    if (!text_equal(status, manager.status) && tell("READY=1\nSTATUS=%s", status))
        memcpy(manager.status, status, strlen(status) + 1);
}

void notify_stopping(void)
{
    tell("STOPPING=1\nSTATUS=stopping");
}

void notify_allow_stall(int64_t stall_ms)
{
    if (manager.watchdog_ms > 0)
        tell("WATCHDOG_USEC=%" PRId64, (manager.watchdog_ms + stall_ms) * US_PER_MS);
}
