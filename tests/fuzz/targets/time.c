/* A duration or a time. What is read can be written, and reads back the same. */
#include "base/duration.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    struct error err = {0};
    int64_t ms, again_ms;
    if (succeeded(duration_parse(input.text, &ms, &err) == 0, &err)) {
        assert(ms >= 0 && ms <= DURATION_MAX_MS);
        int rc = duration_parse(duration_text(ms).text, &again_ms, &err);
        assert(rc == 0 && again_ms == ms);
        rc = duration_parse(duration_rough(ms).text, &again_ms, &err);
        assert(rc == 0 && again_ms <= ms && again_ms >= ms / 2);
    }
    if (succeeded(time_parse(input.text, &ms, &err) == 0, &err)) {
        int rc = time_parse(time_text(ms).text, &again_ms, &err);
        assert(rc == 0 && again_ms == max_ms(ms, 0));
    }
}
