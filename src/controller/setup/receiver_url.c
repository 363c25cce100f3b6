#include "controller/setup/receiver_url.h"

#include <stdlib.h>
#include <string.h>

#include "http/client.h"

char *receiver_url_name(const char *url, struct error *err)
{
    char *name = http_url_public(url, err);
    if (!name)
        return NULL;
    /* A password with a slash in it would pass for a path, and be logged. */
    if (strpbrk(url, "?#") || strchr(name, '@')) {
        error_invalid(err, "write the URL as http[s]://[USER:PASSWORD@]HOST:PORT[/PREFIX], with "
                           "any / ? # @ in the password percent-encoded");
        free(name);
        return NULL;
    }
    size_t length = strlen(name);
    if (name[length - 1] == '/')
        name[length - 1] = '\0';
    return name;
}
