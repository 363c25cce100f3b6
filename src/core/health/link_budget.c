#include "core/health/link_budget.h"

#include "base/json_size.h"
#include "core/model/state.h"

/* The cost of a byte, a frame and a JSON value. The budget grows by a second each second, which
 * pays for a megabyte, 16,000 frames or 31,000 values. */
#define BYTE_US 1
#define FRAME_US 64
#define VALUE_US 32

/* A quiet host can save up this much, for a burst such as the audits after a reconnect. */
#define SAVINGS_MAX_US 4000000

/* Debt beyond this is forgiven, so that a host is not slowed for long after a flood has ended. */
#define DEBT_MAX_US 4000000

int64_t link_charge_ms(struct core *core, struct host *host, const struct link_traffic *traffic)
{
    int64_t now_us = core->now.mono_ms * 1000, *paid_off_us = &host->health.links.paid_off_us;
    int64_t cost_us = (int64_t)(traffic->bytes * BYTE_US + traffic->frames * FRAME_US +
                                traffic->values * VALUE_US);
    *paid_off_us =
        min_ms(max_ms(*paid_off_us, now_us - SAVINGS_MAX_US) + cost_us, now_us + DEBT_MAX_US);
    return max_ms(*paid_off_us - now_us, 0) / 1000;
}

void link_charge_probe(struct core *core, const struct audit *audit)
{
    json_t *input = check_input_of(binding_kind(audit->binding), binding_spec(audit->binding));
    struct json_size size = json_size_of(input);
    json_decref(input);
    link_charge_ms(core, audit->host,
                   &(struct link_traffic){.bytes = size.bytes, .frames = 1, .values = size.values});
}
