#include "starlingx/client/catalog.h"

#include <stdlib.h>

#include "base/url_scheme.h"
#include "http/client.h"

/* A subcloud's catalog also lists some services of its system controller. */
#define CENTRAL_REGION "SystemController"

const char *const service_names[SERVICE_COUNT] = {"sysinv", "fm", "patching", "usm", "vim"};
static const char *const types[SERVICE_COUNT] = {"platform", "faultmanagement", "patching", "usm",
                                                 "nfv"};

/* {REGION: URL} */
static json_t *admin_urls(json_t *entries, enum service service)
{
    json_t *urls = json_object(), *entry, *endpoint;
    size_t i, j;
    json_array_foreach(entries, i, entry) {
        if (!text_equal(json_get_text(entry, "type"), types[service]))
            continue;
        json_array_foreach(json_object_get(entry, "endpoints"), j, endpoint) {
            const char *region =
                json_get_text_or(endpoint, "region_id", json_get_text(endpoint, "region"));
            if (region && text_equal(json_get_text(endpoint, "interface"), "admin"))
                json_put_text(urls, region, json_get_text(endpoint, "url"));
        }
    }
    return urls;
}

/* Borrowed from the arguments. */
static const char *choose_region(json_t *sysinv_urls, const char *region, const char *subcloud,
                                 struct error *err)
{
    if (!region)
        json_object_del(sysinv_urls, CENTRAL_REGION);
    if (!region && json_object_size(sysinv_urls) == 1)
        return json_object_iter_key(json_object_iter(sysinv_urls));
    const char *wanted = region ? region : subcloud;
    if (json_object_get(sysinv_urls, wanted))
        return wanted;
    error_set(err,
              "Keystone's catalog has no admin endpoint of sysinv in the region %s; set the "
              "subcloud's `region` to the one that `openstack endpoint list` shows there",
              wanted);
    return NULL;
}

int catalog_read(struct service_catalog *catalog, json_t *entries, const char *region,
                 const char *subcloud, struct error *err)
{
    json_t *sysinv_urls = admin_urls(entries, SERVICE_SYSINV);
    region = choose_region(sysinv_urls, region, subcloud, err);
    for (enum service service = 0; region && service < SERVICE_COUNT; service++) {
        struct error ignored;
        json_t *urls = admin_urls(entries, service);
        const char *url = json_get_text_or(urls, region, "");
        if (url_has_scheme(url, "https")) /* A token never travels in the clear. */
            catalog->addresses[service] = http_url_address(url, &ignored);
        json_decref(urls);
    }
    xstrset(&catalog->region, region);
    int rc = region ? 0 : -1;
    json_decref(sysinv_urls);
    return rc;
}

void catalog_copy(struct service_catalog *to, const struct service_catalog *from)
{
    for (size_t i = 0; i < SERVICE_COUNT; i++)
        xstrset(&to->addresses[i], from->addresses[i]);
    xstrset(&to->region, from->region);
}

void catalog_fini(struct service_catalog *catalog)
{
    catalog_copy(catalog, &(struct service_catalog){0});
}
