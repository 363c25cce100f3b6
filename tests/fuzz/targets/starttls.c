/* The name of a protocol on a line, then what the server says, which arrives in pieces. */
#include "probes/net/starttls.h"

#include "fuzz.h"

void fuzz(struct input input)
{
    struct error err = {0};
    struct rng rng = rng_of(input);
    char *rest = input.text;
    const char *protocol = next_line(&rest);
    struct starttls *talk = starttls_new(protocol, &err);
    bool going = succeeded(talk, &err);
    for (size_t at = strlen(protocol) + 1; going && at < input.length;) {
        size_t length = next_piece(&rng, input.length - at);
        going = succeeded(starttls_hear(talk, input.bytes + at, length, &err) == 0, &err) &&
                !starttls_is_agreed(talk);
        assert(starttls_unsent(talk)->length < 64);
        at += length;
    }
    starttls_free(talk);
}
