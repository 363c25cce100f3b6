/* Tells a service manager how this process is doing, by the datagrams of sd_notify(3). Not through
 * libsystemd, which would map half a dozen libraries into every agent. Without $NOTIFY_SOCKET all
 * of this does nothing. For the loop's thread only. */
#ifndef SYS_NOTIFY_H
#define SYS_NOTIFY_H
#include <event2/event.h>

#include "base/error.h"

/* Feed the watchdog, if there is one, for as long as `loop` turns. Takes the manager's variables
 * out of the environment, so call it before any thread or child is started. */
int notify_open(struct event_base *loop, struct error *err);
void notify_close(void); /* Before the loop is freed; harmless if not open. */

/* The start is over, and this line says what we are doing now. A repeated line is not sent. */
void notify_running(const char *format, ...) PRINTF_LIKE(1, 2);

void notify_stopping(void);

/* From now on the loop may stand still for this much longer than the watchdog allows; 0 ends it. */
void notify_allow_stall(int64_t stall_ms);
#endif
