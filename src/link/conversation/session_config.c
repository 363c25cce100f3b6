#include "link/conversation/session_config.h"

#include <stdlib.h>

void session_report(const struct session_config *config, bool warning, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    config->handlers->report(config->context, warning, text);
    free(text);
}
