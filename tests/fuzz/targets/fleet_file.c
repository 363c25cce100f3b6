/* A fleet file, from YAML to specs. An export of those applies again and changes nothing. */
#include "core/plan.h"
#include "core/spec/policy_spec.h"

#include "core/fleet.h"
#include "core/spec/binding.h"
#include "core/spec/window.h"
#include "example_host.h"
#include "formats/yaml.h"
#include "fuzz.h"

static void use_check(json_t *json)
{
    struct check_spec check;
    int rc = check_spec_decode(json, &check, &(struct error){0});
    assert(rc == 0 && check.interval_ms > 0 && check.timeout_ms > 0);
    struct binding *binding = binding_new(&check, example_host());
    assert(binding_error(binding) ? binding_error(binding)[0] != '\0'
                                  : binding_spec(binding) && binding->input_hash);
    binding_unref(binding);
    json_decref(check_spec_redact(&check));
    check_spec_fini(&check);
}

static void use_group(json_t *json)
{
    struct group_spec group = group_spec_decode(json);
    assert(group.heartbeat.period_ms > 0 && group.download_rate >= 0);
    assert(group.heartbeat.degrade_after <= group.heartbeat.fail_after);
    if (group.window) {
        const int64_t now_ms = 20000 * DAY_MS + 90 * MINUTE_MS;
        int64_t wait_ms = window_wait_ms(group.window, now_ms);
        assert(wait_ms >= 0 && wait_ms <= 7 * DAY_MS);
        assert(window_wait_ms(group.window, now_ms + wait_ms) == 0);
    }
    json_decref(group.json);
}

static void use_subcloud(json_t *json)
{
    struct subcloud_spec subcloud = subcloud_spec_decode(json);
    assert(name_check("group", subcloud.group, &(struct error){0}) == 0);
    json_decref(subcloud.json);
}

static void use_policy(json_t *json)
{
    struct policy policy = policy_spec_decode(json);
    assert(policy.max_parallel > 0 && policy.confirm_within_ms > 0);
    for (size_t i = 0; i < json_array_size(policy.waves); i++)
        assert(share_rounded_up(share_decode(json_array_get(policy.waves, i)), 1) > 0);
}

/* Puts each spec to use on the way. */
static json_t *export_of(const struct fleet_file *fleet)
{
    static void (*const use[SECTION_COUNT])(json_t *) = {[SECTION_CHECKS] = use_check,
                                                         [SECTION_GROUPS] = use_group,
                                                         [SECTION_SUBCLOUDS] = use_subcloud,
                                                         [SECTION_POLICIES] = use_policy};
    json_t *document = json_object();
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        json_t *section = json_object();
        INDEX_FOREACH(struct entry, entry, &fleet->sections[i].entries) {
            if (i == SECTION_VARS) {
                json_object_set(section, entry->name, json_object_get(entry->body, "value"));
                continue;
            }
            use[i](entry->body);
            json_t *spec = json_copy(entry->body);
            if (i == SECTION_SUBCLOUDS)
                json_object_set(spec, HOSTS_SECTION, json_object_get(fleet->hosts, entry->name));
            json_put(section, entry->name, spec);
        }
        json_put(document, section_names[i], section);
    }
    return document;
}

/* The export, or NULL if the file is refused. */
static json_t *apply(const char *bytes, size_t length)
{
    struct error err = {0};
    struct yaml_file *file = yaml_file_parse("f", bytes, length, &err);
    if (!succeeded(file, &err))
        return NULL;
    struct fleet_file *fleet = fleet_file_read(yaml_file_root(file), &err);
    if (!fleet) {
        yaml_file_blame(file, &err);
        assert(text_starts_with(err.text, "f:"));
    }
    succeeded(fleet, &err);
    json_t *export = fleet ? export_of(fleet) : NULL;
    fleet_file_free(fleet);
    yaml_file_free(file);
    return export;
}

void fuzz(struct input input)
{
    json_t *export = apply(input.bytes, input.length);
    if (!export)
        return;
    struct buf text = {0};
    yaml_write(&text, export);
    json_t *again = apply(text.data, text.length);
    assert(json_equal(again, export));
    json_decref(again);
    json_decref(export);
    buf_fini(&text);
}
