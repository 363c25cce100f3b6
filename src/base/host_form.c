#include "base/host_form.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <idn2.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

char *host_to_ascii(const char *host, struct error *err)
{
    if (text_is_ascii(host))
        return xstrdup(host);
    /* IDNA2008, then the older rules for names that it bars, as curl and glibc do. */
    char *ascii = NULL;
    int rc = idn2_to_ascii_8z(host, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (rc == IDN2_DISALLOWED)
        rc = idn2_to_ascii_8z(host, &ascii, IDN2_NFC_INPUT | IDN2_TRANSITIONAL);
    if (rc == IDN2_OK && *ascii)
        return ascii;
    error_invalid(err, "\"%.200s\" is not a DNS name: %s", host,
                  rc == IDN2_OK ? "it has no letters" : idn2_strerror(rc));
    free(ascii);
    return NULL;
}

char *address_to_ascii(const char *address, struct error *err)
{
    size_t length = strcspn(address, ":");
    char *host = xstrndup(address, length), *ascii = host_to_ascii(host, err);
    char *whole = ascii ? xasprintf("%s%s", ascii, address + length) : NULL;
    free(ascii);
    free(host);
    return whole;
}

/* Returns NULL if `host` is a name. inet_aton() takes the same forms of IPv4 as getaddrinfo(). */
static char *usual_ip_address(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    char text[INET6_ADDRSTRLEN];
    const char *usual = NULL;
    char *without_zone = xstrndup(host, strcspn(host, "%"));
    if (inet_pton(AF_INET6, without_zone, &v6) == 1)
        usual = inet_ntop(AF_INET6, &v6, text, sizeof(text));
    else if (!strpbrk(host, " \t\r\n\v\f") && inet_aton(host, &v4))
        usual = inet_ntop(AF_INET, &v4, text, sizeof(text));
    free(without_zone);
    return xstrdup(usual);
}

static char *usual_name(const char *host, struct error *err)
{
    char *name = host_to_ascii(host, err);
    if (!name)
        return NULL;
    size_t length = strlen(name);
    if (length > 1 && name[length - 1] == '.' && name[length - 2] != '.')
        name[length - 1] = '\0';
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

char *host_for_tls(const char *host, struct error *err)
{
    size_t length = strlen(host);
    bool bracketed = host[0] == '[' && host[length - 1] == ']';
    char *bare = bracketed ? xstrndup(host + 1, length - 2) : xstrdup(host);
    char *usual = usual_ip_address(bare);
    if (!usual)
        usual = usual_name(bare, err);
    free(bare);
    return usual;
}
