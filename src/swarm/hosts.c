#include "swarm/hosts.h"

#include <string.h>

#include "base/digest.h"
#include "base/duration.h"
#include "swarm/shell.h"
#include "sys/file.h"

#define DEFAULT_VERSION "1.0"

static int check_texts(json_t *map, const char *section, struct error *err)
{
    const char *name;
    json_t *value;
    if (!json_is_object(map))
        return error_invalid(err, "%s must be an object", section);
    json_object_foreach(map, name, value) {
        if (!json_is_string(value) && !json_is_null(value))
            return error_invalid(err, "%s: \"%s\" must be a string or null", section, name);
    }
    return 0;
}

static int check_document(json_t *hosts, struct error *err)
{
    static const char *const keys[] = {"files", "packages", "delay_ms", NULL};
    const char *key;
    json_t *value;
    if (!json_is_object(hosts))
        return error_invalid(err, "expected an object with files, packages or delay_ms");
    json_object_foreach(hosts, key, value) {
        if (text_find(keys, key) < 0)
            return error_unknown_word(err, "key", key, keys);
        if (text_equal(key, "delay_ms")) {
            int64_t delay_ms = json_get_int(hosts, key, -1);
            if (delay_ms < 0 || delay_ms > DAY_MS)
                return error_invalid(err, "delay_ms must be a whole number, up to a day");
        } else if (check_texts(value, key, err) < 0) {
            return -1;
        }
    }
    return 0;
}

json_t *hosts_read(const char *path, struct error *err)
{
    struct buf text = {0};
    json_t *hosts = NULL;
    if (file_read(path, HOSTS_FILE_BYTES_MAX, &text, err) == 0) {
        hosts = json_parse(text.data, text.length, err);
        if (!hosts || check_document(hosts, err) < 0) {
            error_prefix(err, "%s", path);
            json_set_ref(&hosts, NULL);
        }
    }
    buf_fini(&text);
    return hosts;
}

json_t *hosts_file_new(const char *sha256, const char *mode)
{
    if (!sha256)
        return json_pack("{ss}", "type", "missing");
    return json_pack("{ss ss si si ss ss ss}", "type", "file", "mode", mode ? mode : "0644", "uid",
                     0, "gid", 0, "user", "root", "group", "root", "sha256", sha256);
}

json_t *hosts_file_facts(const json_t *hosts, const json_t *fixed, const char *path)
{
    if (json_object_get(fixed, path))
        return json_incref(json_object_get(fixed, path));
    const char *content = json_get_text(json_object_get(hosts, "files"), path);
    if (!content)
        return hosts_file_new(NULL, NULL);
    return hosts_file_new(digest_of(content, strlen(content)).hex, NULL);
}

static void probe_file(const json_t *hosts, const json_t *input, struct probe_finding *finding)
{
    finding->facts = hosts_file_facts(hosts, NULL, json_get_text_or(input, "path", ""));
}

static void probe_package(const json_t *hosts, const json_t *input, struct probe_finding *finding)
{
    const json_t *entry =
        json_object_get(json_object_get(hosts, "packages"), json_get_text_or(input, "name", ""));
    const char *version = entry ? json_string_value(entry) : DEFAULT_VERSION;
    json_t *installed = json_array();
    if (version)
        json_array_append_new(installed, json_pack("{ss ss}", "version", version, "arch", "all"));
    finding->facts = json_pack("{ss so}", "manager", "dpkg", "installed", installed);
}

static void probe_patch(const json_t *hosts, const json_t *input, struct probe_finding *finding)
{
    (void)hosts, (void)input;
    finding->facts = json_pack("{ss s{}}", "payload", "muster", "patches");
}

static void probe_command(const json_t *hosts, const json_t *input, struct probe_finding *finding)
{
    (void)hosts;
    struct shell_run run = {0};
    if (shell_emulate(json_object_get(input, "run"), &run, &finding->error) == 0) {
        size_t length = run.output.length;
        const char *output = text_trim(buf_text(&run.output), &length);
        if (run.status <= 1)
            finding->facts = json_pack("{si ss%}", "exit", run.status, "output", output, length);
        else
            error_set(&finding->error, "the command exited with %d", run.status);
    }
    finding->delay_ms += run.slept_ms;
    buf_fini(&run.output);
}

static const struct {
    const char *kind;
    void (*probe)(const json_t *hosts, const json_t *input, struct probe_finding *finding);
    bool watched;
} probes[] = {
    {"file", probe_file, true},
    {"package", probe_package, true},
    {"patch", probe_patch, false},
    {"command", probe_command, false},
};

void hosts_probe(const json_t *hosts, const char *kind, const json_t *input, int64_t timeout_ms,
                 struct probe_finding *finding)
{
    size_t row = 0;
    while (row < ARRAY_LEN(probes) && !text_equal(probes[row].kind, kind))
        row++;
    if (row == ARRAY_LEN(probes)) {
        *finding = (struct probe_finding){.error_class = "unsupported"};
        error_set(&finding->error, "a swarm host has no probe for the kind \"%s\"", kind);
        return;
    }

    *finding = (struct probe_finding){.error_class = "failed",
                                      .delay_ms = json_get_int(hosts, "delay_ms", 0),
                                      .watched = probes[row].watched};
    probes[row].probe(hosts, input, finding);
    if (finding->delay_ms > timeout_ms) {
        json_set_ref(&finding->facts, NULL);
        finding->error_class = "timeout";
        finding->delay_ms = timeout_ms;
        error_set(&finding->error, "the probe did not finish within %s",
                  duration_text(timeout_ms).text);
    }
}
