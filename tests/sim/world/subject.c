#include "world/subject.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/duration.h"

const char *const subject_names[] = {"motd",        "openssl", "firmware",     "kube",
                                     "certificate", "release", "intermediate", NULL};

static const struct {
    const char *kind, *place_key, *version_key;
    const char *places[PLACE_COUNT + 1];
} subjects[SUBJECT_COUNT] = {
    [MOTD] = {"file", "path", "content", {"/etc/motd", "/run/motd"}},
    [OPENSSL] = {"package", "name", "version", {"openssl", "libssl3"}},
    [FIRMWARE] = {"command", "run", "expect", {"bios-version", "bmc-version"}},
    [KUBE] = {"command", "run", "expect", {"kubelet-version", "kubeadm-version"}},
};

static void put_duration(json_t *check, const char *key, int64_t ms)
{
    if (ms)
        json_put_text(check, key, duration_text(ms).text);
}

static json_t *write_command(const char *verb, json_t *version, int place)
{
    return json_pack("[s O o]", verb, version, json_sprintf("%d", place));
}

json_t *wish_write(enum subject subject, struct wish wish)
{
    bool is_command = text_equal(subjects[subject].kind, "command");
    json_t *check = json_pack("{ss sb ss*}", "kind", subjects[subject].kind, "degrade",
                              wish.degrade, "select", wish.workers_only ? "role=worker" : NULL);
    json_put(check, subjects[subject].place_key,
             json_pack(is_command ? "[s]" : "s", subjects[subject].places[wish.place]));
    json_put(check, subjects[subject].version_key,
             wish.version == VERSION_BY_LABEL
                 ? json_sprintf("${%s." VERSION_LABEL "}", wish.by_var ? "vars" : "labels")
                 : json_sprintf("%d", wish.version));
    json_t *version = json_object_get(check, subjects[subject].version_key);
    json_t *install = write_command("install", version, wish.place);
    if (wish.phased)
        json_put(check, "phases",
                 json_pack("[oo]", write_command("prepare", version, wish.place), install));
    else
        json_put(check, "fix", install);
    if (wish.template) {
        json_object_del(check, "content");
        json_object_update_new(check, json_pack("{ss s{ss} ss}", "template", "motd.in", "templates",
                                                "motd.in", wish.template, "mode", "0644"));
    }
    if (wish.undoable)
        json_put(check, "undo", json_pack("[s]", "restore"));
    if (wish.enforced)
        json_put_text(check, "enforce", POLICY);
    if (wish.needs_motd)
        json_put(check, "needs", json_pack("[s]", subject_names[MOTD]));
    if (wish.reboot)
        json_put_text(check, "reboot", wish.reboot);
    put_duration(check, "fix_timeout", FIX_TIMEOUT_MS);
    put_duration(check, "interval", wish.interval_ms);
    put_duration(check, "timeout", wish.timeout_ms);
    put_duration(check, "retry_max", wish.retry_max_ms);
    return check;
}

struct wish wish_read(enum subject subject, json_t *check)
{
    if (!check)
        return (struct wish){0};
    const char *version = json_get_text_or(check, subjects[subject].version_key, "");
    return (struct wish){
        .version = *version == '$' ? VERSION_BY_LABEL : (int)strtol(version, NULL, 10),
        .place = subject_place(subject, check),
        .workers_only = json_get_text(check, "select") != NULL,
        .degrade = json_get_flag(check, "degrade"),
        .phased = json_object_get(check, "phases") != NULL,
        .interval_ms = json_get_duration_ms(check, "interval", MINUTE_MS),
        .timeout_ms = json_get_duration_ms(check, "timeout", 30 * SECOND_MS),
        .retry_max_ms = json_get_duration_ms(check, "retry_max", 3 * MINUTE_MS),
    };
}

int subject_place(enum subject subject, json_t *input)
{
    json_t *place = json_object_get(input, subjects[subject].place_key);
    return text_find(subjects[subject].places,
                     json_string_value(json_is_array(place) ? json_array_get(place, 0) : place));
}

static int argument_of(json_t *input, size_t index)
{
    return (int)strtol(json_string_value(json_array_get(json_object_get(input, "run"), index)),
                       NULL, 10);
}

int subject_fix_version(json_t *input)
{
    return argument_of(input, 1);
}

int subject_fix_place(json_t *input)
{
    return argument_of(input, 2);
}

bool subject_fix_only_prepares(json_t *input)
{
    return json_list_has(json_object_get(input, "run"), "prepare");
}

json_t *subject_facts(enum subject subject, int version)
{
    struct phrase text = count_text((uint64_t)version);
    if (subject == MOTD)
        return json_pack("{ss ss si si ss}", "type", "file", "mode", "0644", "uid", 0, "gid", 0,
                         "sha256", digest_of(text.text, strlen(text.text)).hex);
    if (subject == OPENSSL)
        return json_pack("{ss s[{ss ss}]}", "manager", "dpkg", "installed", "version", text.text,
                         "arch", "amd64");
    return json_pack("{si ss}", "exit", 0, "output", text.text);
}
