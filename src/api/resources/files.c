/* Stored files. No route reads one: they may hold secrets, and only agents need them. */
#include "api/frame/upload.h"
#include "api/resources/routes.h"
#include "sys/file_store.h"

#define NOT_A_HASH "expected 64 lower-case hex digits, as sha256sum prints them"

static void answer_stored(struct api *api, struct http_exchange *exchange, const char *sha256,
                          uint64_t size)
{
    (void)api;
    struct buf out = {0};
    answer_with(&out, json_pack("{ss sI}", "sha256", sha256, "size", (json_int_t)size));
    http_reply(exchange, 200, "application/json", &out);
}

static void store_file(struct request *request)
{
    if (digest_is_valid(request->names[0]))
        upload_start(request->api, request->exchange, request->names[0], answer_stored);
    else
        http_refuse(request->exchange, 400, "a file is named by its SHA-256: " NOT_A_HASH);
}

static int check_hashes(json_t **value, struct error *err)
{
    size_t i;
    json_t *hash;
    if (!json_is_array(*value))
        return error_invalid(err, "expected a list of hashes");
    json_array_foreach(*value, i, hash) {
        if (!json_is_string(hash) || !digest_is_valid(json_string_value(hash)))
            return error_invalid(err, "item %zu: " NOT_A_HASH, i + 1);
    }
    return 0;
}

static int find_missing(struct request *request, struct error *err)
{
    (void)err;
    size_t i;
    json_t *hash, *missing = json_array();
    json_array_foreach(json_object_get(request->body, "sha256"), i, hash) {
        if (!file_store_claim(request->api->files, json_string_value(hash)))
            json_array_append(missing, hash);
    }
    request->report = json_pack("{so}", "missing", missing);
    return 0;
}

static int answer_missing(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return answer_with(out, json_incref(request->report));
}

static const struct field missing_keys[] = {
    {.name = "sha256", .type = FIELD_ANY, .flags = FIELD_REQUIRED, .check = check_hashes},
    {0},
};

const struct route file_routes[] = {
    {"POST", "/api/v1/missing-files", ROLE_ADMIN, .body = BODY_LARGE, .keys = missing_keys,
     .prepare = find_missing, .answer = answer_missing},
    {"PUT", "/api/v1/files/{sha256}", ROLE_ADMIN, .upload = store_file},
    {0},
};
