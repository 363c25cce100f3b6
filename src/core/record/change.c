#include "core/record/change.h"

#include <stdarg.h>
#include <stdlib.h>

void change_describe(struct change *change, const char *type, const char *entity,
                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    json_decref(change->event);
    change->event = json_pack("{ss so so so}", "type", type, "entity", json_text(entity), "message",
                              json_text(message), "time", json_time(change->now.wall_ms));
    free(message);
}

void change_fini(struct change *change)
{
    batch_fini(&change->batch);
    json_decref(change->event);
    *change = (struct change){0};
}
