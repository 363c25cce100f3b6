#include "base/host_name.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

struct host_name host_name_fold(const char *name)
{
    struct host_name folded = {0};
    struct in6_addr address;
    if (strchr(name, ':') && inet_pton(AF_INET6, name, &address) == 1) {
        inet_ntop(AF_INET6, &address, folded.text, sizeof(folded.text));
        return folded;
    }
    size_t length = strnlen(name, sizeof(folded.text) - 1);
    if (length > 1 && length <= NAME_LENGTH_MAX && name[length - 1] == '.')
        length--;
    for (size_t i = 0; i < length; i++)
        folded.text[i] = (char)tolower((unsigned char)name[i]);
    return folded;
}

bool host_name_same(const char *a, const char *b)
{
    return text_equal(host_name_fold(a).text, host_name_fold(b).text);
}
