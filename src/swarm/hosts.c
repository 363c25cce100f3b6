#include "swarm/hosts.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/duration.h"
#include "swarm/shell.h"
#include "sys/file.h"

#define DEFAULT_VERSION "1.0"
#define SUBCLOUD_VARIABLE "${subcloud}"
#define HOST_VARIABLE "${host}"

struct hosts {
    json_t *files;    /* By path: the facts, or the content if that differs from host to host. */
    json_t *packages; /* By name: the facts. */
    json_t *other_file, *other_package; /* The facts of any that is not listed. */
    int64_t delay_ms;
};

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

static json_t *read_document(const char *path, struct error *err)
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

static json_t *package_new(const char *version)
{
    json_t *installed = json_array();
    if (version)
        json_array_append_new(installed, json_pack("{ss ss}", "version", version, "arch", "all"));
    return json_pack("{ss so}", "manager", "dpkg", "installed", installed);
}

static void add_file(struct hosts *hosts, const char *path, json_t *content)
{
    const char *text = json_string_value(content);
    if (!text)
        return;
    if (strstr(text, SUBCLOUD_VARIABLE) || strstr(text, HOST_VARIABLE))
        json_put(hosts->files, path, json_incref(content));
    else
        json_put(hosts->files, path, hosts_file_new(digest_of(text, strlen(text)).hex, NULL));
}

struct hosts *hosts_read(const char *path, struct error *err)
{
    json_t *document = path ? read_document(path, err) : json_object();
    if (!document)
        return NULL;
    struct hosts *hosts = NEW(struct hosts);
    *hosts = (struct hosts){.files = json_object(),
                            .packages = json_object(),
                            .other_file = hosts_file_new(NULL, NULL),
                            .other_package = package_new(DEFAULT_VERSION),
                            .delay_ms = json_get_int(document, "delay_ms", 0)};
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(document, "files"), name, value)
        add_file(hosts, name, value);
    json_object_foreach(json_object_get(document, "packages"), name, value)
        json_put(hosts->packages, name, package_new(json_string_value(value)));
    json_decref(document);
    return hosts;
}

void hosts_free(struct hosts *hosts)
{
    if (!hosts)
        return;
    json_decref(hosts->files);
    json_decref(hosts->packages);
    json_decref(hosts->other_file);
    json_decref(hosts->other_package);
    free(hosts);
}

static struct digest digest_of_own(const char *content, const struct swarm_host *host)
{
    struct buf text = {0};
    for (const char *dollar; (dollar = strchr(content, '$'));) {
        buf_add(&text, content, (size_t)(dollar - content));
        if (text_starts_with(dollar, SUBCLOUD_VARIABLE)) {
            buf_add_text(&text, host->subcloud);
            content = dollar + strlen(SUBCLOUD_VARIABLE);
        } else if (text_starts_with(dollar, HOST_VARIABLE)) {
            buf_add_text(&text, host->name);
            content = dollar + strlen(HOST_VARIABLE);
        } else {
            buf_add_char(&text, '$');
            content = dollar + 1;
        }
    }
    buf_add_text(&text, content);
    struct digest digest = digest_of(buf_text(&text), text.length);
    buf_fini(&text);
    return digest;
}

/* A host's own facts are made anew each time, as keeping them would take a kilobyte each. */
json_t *hosts_file_facts(const struct hosts *hosts, const struct swarm_host *host, const char *path)
{
    json_t *file = json_object_get(host->changes.files, path);
    if (!file)
        file = json_object_get(hosts->files, path);
    if (json_is_string(file))
        return hosts_file_new(digest_of_own(json_string_value(file), host).hex, NULL);
    return json_incref(file ? file : hosts->other_file);
}

static json_t *package_facts(const struct hosts *hosts, const struct swarm_host *host,
                             const char *name)
{
    (void)host;
    json_t *package = json_object_get(hosts->packages, name);
    return json_incref(package ? package : hosts->other_package);
}

static json_t *patch_facts(const struct swarm_host *host)
{
    json_t *patches = host->changes.patches ? json_incref(host->changes.patches) : json_object();
    return json_pack("{ss so}", "payload", "muster", "patches", patches);
}

static void probe_command(const json_t *input, struct probe_finding *finding)
{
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

void hosts_probe(const struct hosts *hosts, const struct swarm_host *host, const char *kind,
                 const json_t *input, int64_t timeout_ms, struct probe_finding *finding)
{
    *finding = (struct probe_finding){.error_class = "failed", .delay_ms = hosts->delay_ms};
    if (text_equal(kind, "file")) {
        finding->look = hosts_file_facts;
        finding->subject = json_get_text_or(input, "path", "");
    } else if (text_equal(kind, "package")) {
        finding->look = package_facts;
        finding->subject = json_get_text_or(input, "name", "");
    } else if (text_equal(kind, "patch")) {
        finding->facts = patch_facts(host);
    } else if (text_equal(kind, "command")) {
        probe_command(input, finding);
    } else {
        *finding = (struct probe_finding){.error_class = "unsupported"};
        error_set(&finding->error, "a swarm host has no probe for the kind \"%s\"", kind);
    }
    if (finding->look)
        finding->facts = finding->look(hosts, host, finding->subject);

    if (finding->delay_ms > timeout_ms) {
        json_set_ref(&finding->facts, NULL);
        finding->error_class = "timeout";
        finding->delay_ms = timeout_ms;
        error_set(&finding->error, "the probe did not finish within %s",
                  duration_text(timeout_ms).text);
    }
}
