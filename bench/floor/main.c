#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "floor.h"
#include "wire.h"

#define COUNT_MAX 1000000
#define EXIT_USAGE 2

static unsigned long read_number(const char *text, unsigned long max)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*end || number < 1 || number > max)
        errx(EXIT_USAGE, "\"%s\" is not a number from 1 to %lu", text, max);
    return number;
}

int main(int argc, char **argv)
{
    struct rlimit files;
    require(getrlimit(RLIMIT_NOFILE, &files) == 0, "read the limit on open files");
    files.rlim_cur = files.rlim_max;
    require(setrlimit(RLIMIT_NOFILE, &files) == 0, "raise the limit on open files");

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (argc == 3 && strcmp(argv[1], "serve") == 0) {
        server_run(address, read_number(argv[2], COUNT_MAX));
    } else if (argc == 4 && strcmp(argv[1], "dial") == 0) {
        address.sin_port = htons((uint16_t)read_number(argv[3], UINT16_MAX));
        client_run(address, read_number(argv[2], COUNT_MAX));
    } else {
        errx(EXIT_USAGE, "use \"serve COUNT\" or \"dial COUNT PORT\", in a folder that has ca.pem, "
                         "server.pem and client.pem");
    }
    errx(EXIT_FAILURE, "the event loop has failed");
}
