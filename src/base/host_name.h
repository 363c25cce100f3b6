/* Tells whether two spellings name the same host. As in DNS, case and a final dot make no
 * difference, and an IPv6 address is the same however it is abbreviated. */
#ifndef BASE_HOST_NAME_H
#define BASE_HOST_NAME_H
#include "base/text.h"

struct host_name {
    char text[NAME_LENGTH_MAX + 2]; /* The spare byte keeps a name too long if it was. */
};

/* The form that all spellings of the name share. */
struct host_name host_name_fold(const char *name);

bool host_name_same(const char *a, const char *b);
#endif
