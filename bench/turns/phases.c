/* Follows a program's phase by what it tells systemd (sys/notify.h). The linker's --wrap sends
 * those calls here. */
#include <stdlib.h>

#include "base/mem.h"
#include "recorder.h"
#include "sys/notify.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker dictates these names. */
__typeof__(notify_running) __real_notify_running, __wrap_notify_running;
__typeof__(notify_allow_stall) __real_notify_allow_stall, __wrap_notify_allow_stall;
__typeof__(notify_stopping) __real_notify_stopping, __wrap_notify_stopping;

PRINTF_LIKE(1, 2) void __wrap_notify_running(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *status = xvasprintf(format, args);
    va_end(args);
    __real_notify_running("%s", status);
    free(status);
    recorder_enter(PHASE_SERVING);
}

/* A controller asks for this at each end of a term, and serves nobody until it next says that it
 * is running. */
void __wrap_notify_allow_stall(int64_t stall_ms)
{
    if (stall_ms > 0)
        recorder_enter(PHASE_STARTING);
    __real_notify_allow_stall(stall_ms);
}

void __wrap_notify_stopping(void)
{
    recorder_enter(PHASE_STOPPING);
    __real_notify_stopping();
}
/* NOLINTEND(bugprone-reserved-identifier) */
