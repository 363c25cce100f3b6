#include "http/server/percent.h"

#include <microhttpd.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/text.h"

char *http_decode(const char *text, size_t length, struct error *err)
{
    char *decoded = xstrndup(text, length);
    if (text_is_utf8(decoded, MHD_http_unescape(decoded)))
        return decoded;
    free(decoded);
    error_invalid(err, "the URL holds a NUL, or text that is not UTF-8");
    return NULL;
}
