#include "core/spec/group_spec.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "core/spec/expand.h"
#include "core/spec/window.h"

#define RATE_DIGITS_MAX 9        /* So that a rate times its unit fits in an int64_t. */
#define NETWORK_ADDRESSES_MAX 16 /* One for each controller. A longer list is refused. */

static struct heartbeat_spec heartbeat_decode(json_t *json)
{
    return (struct heartbeat_spec){
        .period_ms = json_get_duration_ms(json, "period", SECOND_MS),
        .degrade_after = json_get_int(json, "degrade_after", 6),
        .fail_after = json_get_int(json, "fail_after", 10),
        .mnfa_threshold = json_get_int(json, "mnfa_threshold", 2),
        .mnfa_timeout_ms = json_get_duration_ms(json, "mnfa_timeout", 5 * MINUTE_MS),
        .networks = json_object_get(json, "networks"),
    };
}

/* "192.0.2.1:7441" or "[2001:db8::1]:7441". A name would make pulses depend on DNS. */
static bool is_socket_address(const char *text)
{
    struct error ignored;
    struct in6_addr address;
    int64_t port;
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || text_to_count(colon + 1, 1, 65535, &port, &ignored) < 0)
        return false;
    size_t bracket = text[0] == '[' && colon[-1] == ']';
    char *host = xstrndup(text + bracket, (size_t)(colon - text) - 2 * bracket);
    bool valid = inet_pton(bracket ? AF_INET6 : AF_INET, host, &address) == 1;
    free(host);
    return valid;
}

static int check_address(const json_t *address, struct error *err)
{
    const char *text = json_string_value(address);
    if (!text)
        return error_invalid(err, "expected the controller's IP address and port here, such as "
                                  "\"192.0.2.1:7441\", or a list with one for each controller");
    if (strlen(text) != json_string_length(address) || !is_socket_address(text))
        return error_invalid(err,
                             "\"%.100s\" is not the controller's IP address and port on that "
                             "network, such as \"192.0.2.1:7441\"",
                             text);
    return 0;
}

static int check_network(const char *name, const json_t *network, struct error *err)
{
    if (name_check("a key's", name, err) < 0)
        return -1;
    if (strcmp(name, LINK_NETWORK) == 0)
        return error_invalid(err,
                             "\"" LINK_NETWORK "\" is the name of the TLS link; choose another");
    size_t count = json_array_size(network);
    if (count == 0)
        return check_address(network, err);
    if (count > NETWORK_ADDRESSES_MAX)
        return error_invalid(err, "has more than %d addresses", NETWORK_ADDRESSES_MAX);
    for (size_t i = 0; i < count; i++) {
        if (check_address(json_array_get(network, i), err) < 0)
            return error_within(err, count_text(i).text);
    }
    return 0;
}

static int check_networks(json_t **value, struct error *err)
{
    if (!json_is_object(*value))
        return error_invalid(err, "expected a mapping here, such as {mgmt: \"192.0.2.1:7441\"}");
    if (json_object_size(*value) > NETWORKS_MAX)
        return error_invalid(err, "has more than %d entries", NETWORKS_MAX);
    const char *name;
    json_t *network;
    json_object_foreach(*value, name, network) {
        if (check_network(name, network, err) < 0)
            return error_within(err, name);
    }
    return 0;
}

static int check_heartbeat(json_t **value, struct error *err)
{
    struct heartbeat_spec spec = heartbeat_decode(*value);
    if (spec.degrade_after < spec.fail_after)
        return 0;
    error_invalid(err, "degrade_after (%" PRId64 ") must be less than fail_after (%" PRId64 ")",
                  spec.degrade_after, spec.fail_after);
    return error_within(err,
                        json_object_get(*value, "fail_after") ? "fail_after" : "degrade_after");
}

static int check_variables(json_t **value, struct error *err)
{
    return expand_check(*value, SECRETS_REFUSED, err);
}

/* "2MB/s", "512KiB/s" or "1500", in bytes a second; 0 for anything else. A small "b" may mean bits,
 * so it is refused. */
static int64_t rate_of(const char *text)
{
    static const char *const units[] = {"",     "B/s",   "kB/s",  "KB/s",  "MB/s",
                                        "GB/s", "KiB/s", "MiB/s", "GiB/s", NULL};
    static const int64_t sizes[] = {1,          1,       1000,    1000,   1000000,
                                    1000000000, 1 << 10, 1 << 20, 1 << 30};
    size_t digits = strspn(text, "0123456789");
    int unit = text_find(units, text + digits + strspn(text + digits, " "));
    return unit < 0 || digits > RATE_DIGITS_MAX ? 0 : strtoll(text, NULL, 10) * sizes[unit];
}

static int check_rate(json_t **value, struct error *err)
{
    if (rate_of(json_string_value(*value)) > 0)
        return 0;
    return error_invalid(err,
                         "\"%.100s\" is not a rate; give a whole number of bytes a second, or one "
                         "with a unit, such as 500kB/s or 2MB/s",
                         json_string_value(*value));
}

static const struct field heartbeat_fields[] = {
    {.name = "period", .type = FIELD_DURATION, .min = 100, .max = HOUR_MS},
    {.name = "degrade_after", .type = FIELD_COUNT, .min = 2, .max = 1000},
    {.name = "fail_after", .type = FIELD_COUNT, .min = 3, .max = 1000},
    {.name = "mnfa_threshold", .type = FIELD_COUNT, .min = 2, .max = 1000000},
    {.name = "mnfa_timeout", .type = FIELD_DURATION, .min = 100, .max = 7 * DAY_MS},
    {.name = "networks", .type = FIELD_ANY, .check = check_networks},
    {0},
};

static const struct field group_fields[] = {
    {.name = "max_parallel", .type = FIELD_COUNT, .min = 1, .max = ROLLOUT_LIMIT_MAX},
    {.name = "download_rate", .type = FIELD_TEXT, .check = check_rate},
    {.name = "window", .type = FIELD_MAPPING, .fields = window_fields, .check = window_check},
    {.name = "heartbeat",
     .type = FIELD_MAPPING,
     .fields = heartbeat_fields,
     .check = check_heartbeat},
    {.name = "on_failure", .type = FIELD_ARGV, .check = check_variables},
    VARS_FIELD,
    {0},
};

json_t *group_spec_read(json_t *written, struct error *err)
{
    return schema_read(written, group_fields, NULL, err);
}

struct group_spec group_spec_decode(json_t *json)
{
    return (struct group_spec){
        .json = json_incref(json),
        .heartbeat = heartbeat_decode(json_object_get(json, "heartbeat")),
        .max_parallel = json_get_int(json, "max_parallel", 0),
        .download_rate = rate_of(json_get_text_or(json, "download_rate", "")),
        .window = json_object_get(json, "window"),
        .on_failure = json_object_get(json, "on_failure"),
        .vars = json_object_get(json, "vars"),
    };
}

json_t *group_spec_redact(const struct group_spec *spec)
{
    json_t *copy = json_copy(spec->json);
    json_object_del(copy, "on_failure");
    json_object_del(copy, "vars");
    return copy;
}
