#include "controller/setup/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_form.h"
#include "base/schema.h"
#include "controller/setup/addresses.h"
#include "controller/setup/receiver_url.h"
#include "formats/yaml.h"
#include "pure/lease.h"
#include "store/db.h"
#include "sys/net.h"

#define API_LISTEN_DEFAULT "127.0.0.1:7440"
#define AGENT_LISTEN_DEFAULT ":7441"

void options_print_help(FILE *out)
{
    fputs("Usage: musterd --data DIR [FLAG...]\n"
          "\n"
          "The Muster controller. Its first start sets DIR up; it logs to standard error.\n"
          "\n"
          "  --data DIR                Holds the database, its key and the admin token\n"
          "  --database URL            Use PostgreSQL, which controllers can share, as in\n"
          "                            postgresql://muster@db.example.org/muster\n"
          "  --key-file FILE           Encrypts keys and secrets (default DIR/muster.key)\n"
          "  --lease D                 How long a standby waits for a silent leader (default 6s)\n"
          "  --api-listen ADDR:PORT    The API: HTTP on loopback, HTTPS elsewhere\n"
          "                            (default " API_LISTEN_DEFAULT ")\n"
          "  --agent-listen ADDR:PORT  Where agents connect (default " AGENT_LISTEN_DEFAULT
          ", every address)\n"
          "  --advertise HOST:PORT     An address for join tokens to carry; may be repeated\n"
          "                            (default: those that it listens on)\n"
          "  --patch-key FILE          Trust patches signed with this RSA public key or\n"
          "                            certificate (PEM); may be repeated\n"
          "  --alertmanager URL        Deliver alarms to this Alertmanager; may be repeated\n"
          "  --alertmanager-resend D   How often active alarms are sent again (default 30s)\n"
          "  --agent-cert-lifetime D   How long agents' certificates last (default 365d)\n"
          "  --dcmanager-listen ADDR:PORT\n"
          "                            Serve StarlingX's dcmanager and sw-patch commands\n"
          "  --config FILE             A YAML file with the flags above as its keys\n"
          "  --restore FILE            Load what `muster backup` has saved, then exit\n"
          "  --reset-admin-token       Give the user admin a new token, then exit\n"
          "  --reset-service-ca        Replace the CA for services' certificates, then exit\n"
          "  --help, --version\n"
          "\n"
          "Example:\n"
          "  musterd --data /var/lib/muster --advertise muster.example.org:7441\n",
          out);
}

static int check_address(json_t *address, bool is_dialled, struct error *err)
{
    char *host = NULL;
    uint16_t port = 0;
    const char *text = json_string_value(address);
    if (net_split(text, &host, &port, err) < 0)
        return -1;
    int rc = 0;
    if (is_dialled && (address_is_wildcard(host) || port == 0))
        rc = error_invalid(err, "agents cannot dial \"%s\"; give a host and a port", text);
    else if (is_dialled)
        rc = host_name_check(host, err);
    free(host);
    return rc;
}

static int check_listen(json_t **address, struct error *err)
{
    return check_address(*address, false, err);
}

static int check_advertise(json_t **addresses, struct error *err)
{
    if (json_array_size(*addresses) > ADVERTISED_MAX)
        return error_invalid(err, "a join token holds at most %d addresses", ADVERTISED_MAX);
    for (size_t i = 0; i < json_array_size(*addresses); i++) {
        /* Agents look the name up as it stands in the token. */
        char *ascii = address_to_ascii(json_string_value(json_array_get(*addresses, i)), err);
        if (!ascii)
            return -1;
        json_array_set_new(*addresses, i, json_text(ascii));
        free(ascii);
        if (check_address(json_array_get(*addresses, i), true, err) < 0)
            return -1;
    }
    return 0;
}

static int check_alertmanagers(json_t **urls, struct error *err)
{
    if (json_array_size(*urls) > RECEIVERS_MAX)
        return error_invalid(err, "alarms go to at most %d receivers", RECEIVERS_MAX);
    json_t *seen = json_object();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(*urls); i++) {
        char *name = receiver_url_name(json_string_value(json_array_get(*urls, i)), err);
        if (!name)
            rc = -1;
        else if (json_object_get(seen, name))
            rc = error_invalid(err, "%s is given twice; keep one", name);
        else
            json_put_flag(seen, name, true);
        free(name);
    }
    json_decref(seen);
    return rc;
}

static int check_patch_keys(json_t **paths, struct error *err)
{
    if (json_array_size(*paths) > PATCH_KEYS_MAX)
        return error_invalid(err, "at most %d keys may sign patches", PATCH_KEYS_MAX);
    return 0;
}

static int check_database(json_t **url, struct error *err)
{
    if (db_is_postgresql(json_string_value(*url)))
        return 0;
    return error_invalid(err,
                         "expected a URL that starts with postgresql://; for SQLite leave it out");
}

/* Each setting is a flag, and also a key of the configuration file. */
static const struct field setting_fields[] = {
    {.name = "data", .type = FIELD_TEXT},
    {.name = "database", .type = FIELD_TEXT, .check = check_database},
    {.name = "key-file", .type = FIELD_TEXT},
    {.name = "lease", .type = FIELD_DURATION, .min = LEASE_MIN_MS, .max = LEASE_MAX_MS},
    {.name = "api-listen", .type = FIELD_TEXT, .check = check_listen},
    {.name = "agent-listen", .type = FIELD_TEXT, .check = check_listen},
    {.name = "dcmanager-listen", .type = FIELD_TEXT, .check = check_listen},
    {.name = "advertise", .type = FIELD_LIST, .check = check_advertise},
    {.name = "patch-key", .type = FIELD_LIST, .check = check_patch_keys},
    {.name = "alertmanager", .type = FIELD_LIST, .check = check_alertmanagers},
    {.name = "alertmanager-resend",
     .type = FIELD_DURATION,
     .min = ALERT_RESEND_MIN_MS,
     .max = ALERT_RESEND_MAX_MS},
    {.name = "agent-cert-lifetime",
     .type = FIELD_DURATION,
     .min = AGENT_LIFETIME_MIN_MS,
     .max = AGENT_LIFETIME_MAX_MS},
    {0},
};

enum {
    FLAG_SETTING = 256,
    FLAG_REPEATED_SETTING,
    FLAG_CONFIG,
    FLAG_RESTORE,
    FLAG_RESET_ADMIN,
    FLAG_RESET_CA,
    FLAG_VERSION
};

static const struct option flags[] = {
    {"data", required_argument, NULL, FLAG_SETTING},
    {"database", required_argument, NULL, FLAG_SETTING},
    {"key-file", required_argument, NULL, FLAG_SETTING},
    {"lease", required_argument, NULL, FLAG_SETTING},
    {"api-listen", required_argument, NULL, FLAG_SETTING},
    {"agent-listen", required_argument, NULL, FLAG_SETTING},
    {"dcmanager-listen", required_argument, NULL, FLAG_SETTING},
    {"advertise", required_argument, NULL, FLAG_REPEATED_SETTING},
    {"patch-key", required_argument, NULL, FLAG_REPEATED_SETTING},
    {"alertmanager", required_argument, NULL, FLAG_REPEATED_SETTING},
    {"alertmanager-resend", required_argument, NULL, FLAG_SETTING},
    {"agent-cert-lifetime", required_argument, NULL, FLAG_SETTING},
    {"config", required_argument, NULL, FLAG_CONFIG},
    {"restore", required_argument, NULL, FLAG_RESTORE},
    {"reset-admin-token", no_argument, NULL, FLAG_RESET_ADMIN},
    {"reset-service-ca", no_argument, NULL, FLAG_RESET_CA},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, FLAG_VERSION},
    {0},
};

static int refuse_flag(const char *word, struct error *err)
{
    const char *names[ARRAY_LEN(flags)];
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        names[i] = flags[i].name;
    word += strspn(word, "-");
    char *name = xstrndup(word, strcspn(word, "="));
    if (text_find(names, name) >= 0)
        error_invalid(err, "--%s takes no value", name);
    else
        error_unknown_word(err, "flag", name, names);
    free(name);
    return -1;
}

static int refuse_argument(const char *word, struct error *err)
{
    if (strstr(word, "://")) /* It may hold a password. */
        return error_invalid(err, "unexpected URL; each needs a flag of its own before it");
    return error_invalid(err, "unexpected \"%s\"", word);
}

static void append_to(json_t *object, const char *key, const char *text)
{
    if (!json_object_get(object, key))
        json_put(object, key, json_array());
    json_array_append_new(json_object_get(object, key), json_text(text));
}

static int choose_mode(struct options *options, enum run_mode mode, struct error *err)
{
    if (options->mode != MODE_SERVE)
        return error_invalid(err, "give only one of --restore and the --reset flags");
    options->mode = mode;
    return 0;
}

static int read_flags(int argc, char **argv, struct options *options, json_t *given,
                      const char **config, struct error *err)
{
    for (;;) {
        int at = 0;
        const char *word = argv[optind];
        switch (getopt_long(argc, argv, "+:h", flags, &at)) {
        case -1:
            return optind < argc ? refuse_argument(argv[optind], err) : 0;
        case FLAG_SETTING:
            if (!text_is_utf8(optarg, strlen(optarg)))
                return error_invalid(err, "the value of --%s is not UTF-8", flags[at].name);
            json_put_text(given, flags[at].name, optarg);
            break;
        case FLAG_REPEATED_SETTING:
            append_to(given, flags[at].name, optarg);
            break;
        case FLAG_CONFIG:
            *config = optarg;
            break;
        case FLAG_RESTORE:
            if (choose_mode(options, MODE_RESTORE, err) < 0)
                return -1;
            options->backup = optarg;
            break;
        case FLAG_RESET_CA:
            if (choose_mode(options, MODE_RESET_SERVICE_CA, err) < 0)
                return -1;
            break;
        case FLAG_RESET_ADMIN:
            if (choose_mode(options, MODE_RESET_ADMIN_TOKEN, err) < 0)
                return -1;
            break;
        case 'h':
            options->mode = MODE_HELP;
            return 0;
        case FLAG_VERSION:
            options->mode = MODE_VERSION;
            return 0;
        case ':':
            return error_invalid(err, "%s needs a value", word);
        default:
            return refuse_flag(word, err);
        }
    }
}

/* A path in the file must mean the same whichever folder musterd is started from. */
static void anchor_path(json_t *setting, const char *config)
{
    const char *path = json_string_value(setting);
    const char *last_slash = strrchr(config, '/');
    if (!path || path[0] == '/' || !last_slash)
        return;
    char *anchored = xasprintf("%.*s/%s", (int)(last_slash - config), config, path);
    json_string_set(setting, anchored);
    free(anchored);
}

/* Add the file's settings, but for those that are there already. */
static int read_config(const char *path, json_t *settings, struct error *err)
{
    struct yaml_file *file = yaml_file_load(path, err);
    if (!file)
        return -1;
    json_t *written = schema_read(yaml_file_root(file), setting_fields, NULL, err);
    int rc = written ? 0 : yaml_file_blame(file, err);
    json_t *patch_keys = json_object_get(written, "patch-key");
    anchor_path(json_object_get(written, "data"), path);
    anchor_path(json_object_get(written, "key-file"), path);
    for (size_t i = 0; i < json_array_size(patch_keys); i++)
        anchor_path(json_array_get(patch_keys, i), path);
    json_object_update_missing(settings, written);
    json_decref(written);
    yaml_file_free(file);
    return rc;
}

static void borrow_texts(const char **texts, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        texts[i] = json_string_value(json_array_get(list, i));
}

static int settle(struct options *options, json_t *given, const char *config, struct error *err)
{
    json_t *settings = options->settings = schema_read(given, setting_fields, NULL, err);
    if (!settings || (config && read_config(config, settings, err) < 0))
        return -1;
    options->data = json_get_text(settings, "data");
    options->database = json_get_text(settings, "database");
    options->key_file = json_get_text(settings, "key-file");
    options->lease_ms = json_get_duration_ms(settings, "lease", LEASE_DEFAULT_MS);
    options->api_listen = json_get_text_or(settings, "api-listen", API_LISTEN_DEFAULT);
    options->agent_listen = json_get_text_or(settings, "agent-listen", AGENT_LISTEN_DEFAULT);
    options->dcmanager_listen = json_get_text(settings, "dcmanager-listen");
    borrow_texts(options->advertise, json_object_get(settings, "advertise"));
    borrow_texts(options->patch_keys, json_object_get(settings, "patch-key"));
    borrow_texts(options->alertmanagers, json_object_get(settings, "alertmanager"));
    options->alertmanager_resend_ms =
        json_get_duration_ms(settings, "alertmanager-resend", ALERT_RESEND_DEFAULT_MS);
    options->agent_cert_lifetime_ms =
        json_get_duration_ms(settings, "agent-cert-lifetime", AGENT_LIFETIME_DEFAULT_MS);
    if (!options->data)
        return error_invalid(err, "no data folder; give one, as in --data /var/lib/muster");
    return 0;
}

int options_parse(struct options *options, int argc, char **argv, struct error *err)
{
    *options = (struct options){.mode = MODE_SERVE};
    json_t *given = json_object();
    const char *config = NULL;
    int rc = read_flags(argc, argv, options, given, &config, err);
    if (rc == 0 && options->mode != MODE_HELP && options->mode != MODE_VERSION)
        rc = settle(options, given, config, err);
    json_decref(given);
    return rc;
}

void options_fini(struct options *options)
{
    json_decref(options->settings);
}
