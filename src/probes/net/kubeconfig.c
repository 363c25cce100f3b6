#include "probes/net/kubeconfig.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/url_scheme.h"
#include "formats/yaml.h"
#include "sys/file.h"

/* A kubeconfig and each file that it names are read whole. A larger one is a probe error. */
#define FILE_BYTES_MAX ((size_t)1 << 20)

struct kubeconfig_reader {
    const struct root *root;
    const char *path;
    json_t *document;
    struct error *err;
};

/* The error does not repeat the path, which may be a secret that was put under the wrong key. */
static int read_file(const struct root *root, const char *path, struct buf *out, struct error *err)
{
    FILE *file = root_read(root, path, err);
    if (!file)
        return err->errnum ? error_from_errno(err, err->errnum, "cannot open the file")
                           : error_set(err, "it is not a regular file");
    int rc = fd_read_all(fileno(file), FILE_BYTES_MAX, out, err);
    fclose(file);
    return rc;
}

/* The user's or cluster's value for a key. kubectl takes an empty one as absent. */
static const char *setting(json_t *section, const char *key)
{
    const char *text = json_get_text(section, key);
    return text && *text ? text : NULL;
}

/* Read the file that `key` names, relative to the kubeconfig. */
static int read_named(const struct kubeconfig_reader *reader, json_t *section, const char *key,
                      char **content)
{
    const char *name = setting(section, key);
    if (!name)
        return 0;
    const char *slash = strrchr(reader->path, '/');
    int folder_length = name[0] == '/' || !slash ? 0 : (int)(slash + 1 - reader->path);
    char *path = xasprintf("%.*s%s", folder_length, reader->path, name);
    struct buf bytes = {0};
    int rc = read_file(reader->root, path, &bytes, reader->err);
    *content = buf_take(&bytes);
    free(path);
    return rc < 0 ? error_prefix(reader->err, "%s", key) : 0;
}

static char *decode_base64(const char *text)
{
    int length = (int)strlen(text), written = 0, rest = 0;
    unsigned char *bytes = xcalloc((size_t)length + 1, 1);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    if (!decoder)
        abort(); /* Out of memory. */
    EVP_DecodeInit(decoder);
    bool valid =
        EVP_DecodeUpdate(decoder, bytes, &written, (const unsigned char *)text, length) >= 0 &&
        EVP_DecodeFinal(decoder, bytes + written, &rest) == 1 && written + rest > 0;
    EVP_ENCODE_CTX_free(decoder);
    if (valid)
        return (char *)bytes;
    free(bytes);
    return NULL;
}

/* Read a PEM text from KEY-data, or else from the file that KEY names. */
static int read_pem(const struct kubeconfig_reader *reader, json_t *section, const char *key,
                    char **pem)
{
    char *data_key = xasprintf("%s-data", key);
    const char *data = setting(section, data_key);
    free(data_key);
    if (!data)
        return read_named(reader, section, key, pem);
    *pem = decode_base64(data);
    return *pem ? 0 : error_invalid(reader->err, "%s-data is not base64", key);
}

/* `what` is "context", "cluster" or "user". */
static json_t *find_entry(const struct kubeconfig_reader *reader, const char *what,
                          const char *name)
{
    char *list = xasprintf("%ss", what);
    json_t *entries = json_object_get(reader->document, list), *entry;
    free(list);
    json_t *found = NULL;
    size_t i, count = 0;
    json_array_foreach(entries, i, entry) {
        if (name && text_equal(json_get_text(entry, "name"), name)) {
            found = json_object_get(entry, what);
            count++;
        }
    }
    if (count > 1)
        error_invalid(reader->err, "it defines its current %s more than once", what);
    else if (!found)
        error_invalid(reader->err, "it does not define its current %s", what);
    return count == 1 ? found : NULL;
}

/* kubectl reads YAML 1.1. */
static int read_flag(const struct kubeconfig_reader *reader, json_t *section, const char *key,
                     bool *flag)
{
    static const char *const yes[] = {"true", "True", "TRUE", "yes", "Yes", "YES",
                                      "on",   "On",   "ON",   "y",   "Y",   NULL};
    static const char *const no[] = {"false", "False", "FALSE", "no", "No",   "NO",   "off",
                                     "Off",   "OFF",   "n",     "N",  "Null", "NULL", NULL};
    const char *text = json_get_text_or(section, key, "false");
    *flag = text_find(yes, text) >= 0;
    return *flag || text_find(no, text) >= 0
               ? 0
               : error_invalid(reader->err, "%s must be true or false", key);
}

/* With no scheme kubectl speaks plain HTTP, as `kubectl proxy` wants. But a context that has a user
 * or says whom to trust can only be meant for HTTPS. */
static const char *implied_scheme(json_t *context, json_t *entry)
{
    bool is_secured = setting(context, "user") || setting(entry, "certificate-authority") ||
                      setting(entry, "certificate-authority-data") ||
                      setting(entry, "insecure-skip-tls-verify");
    return is_secured ? "https://" : "http://";
}

static int read_server(const struct kubeconfig_reader *reader, json_t *context, json_t *entry,
                       struct kube_cluster *cluster)
{
    const char *server = setting(entry, "server");
    if (!server)
        return error_invalid(reader->err, "its current cluster has no server");
    if (setting(entry, "proxy-url"))
        return error_invalid(reader->err, "Muster uses no proxy-url; run the check on a host that "
                                          "reaches the API server directly");
    cluster->url =
        xasprintf("%s%s", strstr(server, "://") ? "" : implied_scheme(context, entry), server);
    cluster->server_name = xstrdup(setting(entry, "tls-server-name"));
    return 0;
}

static int read_trust(const struct kubeconfig_reader *reader, json_t *entry,
                      struct kube_cluster *cluster)
{
    if (read_flag(reader, entry, "insecure-skip-tls-verify", &cluster->unverified) < 0 ||
        read_pem(reader, entry, "certificate-authority", &cluster->ca) < 0)
        return -1;
    if (cluster->unverified && cluster->ca)
        return error_invalid(reader->err, "its cluster has both certificate-authority and "
                                          "insecure-skip-tls-verify; keep one");
    return 0;
}

/* kubectl prefers the file, and falls back on `token` if it cannot read that. */
static int read_token(const struct kubeconfig_reader *reader, json_t *user, struct login *login)
{
    char *from_file = NULL;
    const char *token = setting(user, "token");
    struct kubeconfig_reader trying = *reader;
    struct error ignored;
    if (token)
        trying.err = &ignored;
    int rc = read_named(&trying, user, "tokenFile", &from_file);
    if (rc == 0 && from_file)
        token = from_file;
    if (token)
        rc = login_set_token(login, token, reader->err);
    free(from_file);
    return rc;
}

/* To ignore these keys would be to act with other rights than the file grants. */
static int refuse_impersonation(const struct kubeconfig_reader *reader, json_t *user)
{
    static const char *const keys[] = {"as", "as-uid", "as-groups", "as-user-extra"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *value = json_object_get(user, keys[i]);
        if (setting(user, keys[i]) || json_array_size(value) > 0 || json_object_size(value) > 0)
            return error_invalid(reader->err,
                                 "its user has \"%s\", and Muster does not impersonate; give it "
                                 "the credentials of the user that it should be",
                                 keys[i]);
    }
    return 0;
}

static int read_user(const struct kubeconfig_reader *reader, json_t *user, struct login *login)
{
    if (json_is_object(json_object_get(user, "exec")) ||
        json_is_object(json_object_get(user, "auth-provider")))
        return error_invalid(reader->err, "its user needs an exec or auth-provider plugin, which "
                                          "Muster does not run; give it a token or a client "
                                          "certificate");
    if (read_token(reader, user, login) < 0 ||
        read_pem(reader, user, "client-certificate", &login->certificate) < 0 ||
        read_pem(reader, user, "client-key", &login->key) < 0)
        return -1;
    if (!login->certificate != !login->key)
        return error_invalid(reader->err, "its user needs both client-certificate and client-key");
    if (!login->header) {
        login->user = xstrdup(setting(user, "username"));
        login->password = xstrdup(setting(user, "password"));
    }
    return 0;
}

static int read_context(const struct kubeconfig_reader *reader, struct kube_cluster *cluster,
                        struct login *login)
{
    const char *current = setting(reader->document, "current-context");
    if (!current)
        return error_invalid(
            reader->err, "it has no current-context; set one with `kubectl config use-context`");
    json_t *context = find_entry(reader, "context", current);
    json_t *entry = context ? find_entry(reader, "cluster", setting(context, "cluster")) : NULL;
    if (!entry || read_server(reader, context, entry, cluster) < 0)
        return -1;
    if (!login)
        return 0;
    json_t *user = NULL;
    if (setting(context, "user") && !(user = find_entry(reader, "user", setting(context, "user"))))
        return -1;
    if (refuse_impersonation(reader, user) < 0)
        return -1;
    if (url_has_scheme(cluster->url, "http"))
        return 0; /* kubectl sends no credentials in the clear. */
    return read_trust(reader, entry, cluster) < 0 ? -1 : read_user(reader, user, login);
}

static struct yaml_file *parse(const struct buf *text, struct error *err)
{
    struct error quoting; /* It begins ":LINE:COLUMN: ", and the rest may quote the file. */
    struct yaml_file *file = yaml_file_parse("", buf_text(text), text->length, &quoting);
    if (!file)
        error_invalid(err, "it is not valid YAML at line %.*s",
                      (int)strspn(quoting.text + 1, "0123456789"), quoting.text + 1);
    return file;
}

int kubeconfig_read(const struct root *root, const char *path, struct kube_cluster *cluster,
                    struct login *login, struct error *err)
{
    struct buf text = {0};
    struct yaml_file *file = read_file(root, path, &text, err) == 0 ? parse(&text, err) : NULL;
    int rc = -1;
    if (file) {
        rc = read_context(&(struct kubeconfig_reader){root, path, yaml_file_root(file), err},
                          cluster, login);
        yaml_file_free(file);
    }
    buf_fini(&text);
    return rc < 0 ? error_prefix(err, "kubeconfig %s", path) : 0;
}

void kube_cluster_fini(struct kube_cluster *cluster)
{
    free(cluster->url);
    free(cluster->server_name);
    free(cluster->ca);
    *cluster = (struct kube_cluster){0};
}
