#include "core/audit/facts_budget.h"

#include "base/json_size.h"

/* The most that the facts of all of one host's checks may take together. The check that would
 * exceed it gets a probe error. Stored facts beyond it are dropped at a start, and their verdict is
 * kept. */
#define HOST_BYTES_MAX (16U << 20)
#define HOST_VALUES_MAX 100000U

/* Facts this small always have room, so that large ones cannot make the other checks fail. */
#define SMALL_BYTES_MAX 4096
#define SMALL_VALUES_MAX 64

static int refuse_facts(size_t own, size_t total, size_t limit, const char *unit, struct error *err)
{
    return error_set(err,
                     "the facts are refused: with their %s this host's checks would hold %s, and "
                     "the limit is %s",
                     count_of(own, unit).text, count_text(total).text, count_text(limit).text);
}

static int check_room(const struct audit *audit, struct json_size size, struct error *err)
{
    if (size.bytes <= SMALL_BYTES_MAX && size.values <= SMALL_VALUES_MAX)
        return 0;
    size_t bytes = size.bytes, values = size.values;
    INDEX_FOREACH(const struct audit, other, &audit->host->target.audits) {
        if (other != audit) {
            bytes += facts_size(&other->facts).bytes;
            values += facts_size(&other->facts).values;
        }
    }
    if (bytes > HOST_BYTES_MAX)
        return refuse_facts(size.bytes, bytes, HOST_BYTES_MAX, "byte", err);
    if (values > HOST_VALUES_MAX)
        return refuse_facts(size.values, values, HOST_VALUES_MAX, "JSON value", err);
    return 0;
}

int facts_budget_check(const struct audit *audit, const json_t *value, struct error *err)
{
    return audit->host ? check_room(audit, json_size_of(value), err) : 0;
}
