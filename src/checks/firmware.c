/* The kind `firmware`: the images on a StarlingX subcloud's PCI devices. No input.
 *
 * Facts: "devices", the enabled ones, each with "host", "address", "pci_vendor", "pci_device" and
 * optionally "labels" [{key, value}] and "images". Those have the keys that identify an image in
 * the spec, and a "status". */
#include <stdio.h>
#include <strings.h>

#include "checks/judge.h"
#include "checks/kinds.h"

/* Each image is compared with each device of a subcloud. A spec with more is refused. */
#define IMAGES_MAX 64

static const char *const types[] = {"functional", "root-key", "key-revocation", NULL};
static const char *const id_keys[] = {"bitstream_id", "key_signature", "revoke_key_id"};

static const struct field image_fields[] = {
    {.name = "bitstream_type", .type = FIELD_WORD, .flags = FIELD_REQUIRED, .words = types},
    {.name = "pci_vendor", .flags = FIELD_REQUIRED, .max = 16},
    {.name = "pci_device", .flags = FIELD_REQUIRED, .max = 16},
    {.name = "bitstream_id", .max = 120},
    {.name = "key_signature", .max = 120},
    {.name = "revoke_key_id", .max = 120},
    {.name = "bmc", .type = FIELD_FLAG},
    {.name = "retimer_included", .type = FIELD_FLAG},
    {.name = "labels", .type = FIELD_MAP, .max = IMAGES_MAX},
    {0},
};

/* The key that identifies an image of the same type as `image`. */
static const char *id_key(json_t *image)
{
    int type = text_find(types, json_get_text(image, "bitstream_type"));
    return id_keys[type < 0 ? 0 : type];
}

static json_t *read_image(json_t *written, struct error *err)
{
    json_t *image = schema_read(written, image_fields, NULL, err);
    if (!image || json_object_get(image, id_key(image)))
        return image;
    error_invalid(err, "a %s image needs \"%s\"", json_get_text(image, "bitstream_type"),
                  id_key(image));
    json_decref(image);
    return NULL;
}

static int check_images(json_t **value, struct error *err)
{
    if (!json_is_array(*value) || json_array_size(*value) > IMAGES_MAX)
        return error_invalid(err, "expected a list of at most %d images", IMAGES_MAX);
    json_t *images = json_array();
    for (size_t i = 0; i < json_array_size(*value); i++) {
        if (json_array_append_new(images, read_image(json_array_get(*value, i), err)) < 0) {
            json_decref(images);
            return error_within(err, count_text(i).text);
        }
    }
    json_decref(*value);
    *value = images;
    return 0;
}

static bool same_hex(json_t *a, json_t *b, const char *key)
{
    return strcasecmp(json_get_text_or(a, key, ""), json_get_text_or(b, key, "")) == 0;
}

static bool is_meant_for(json_t *image, json_t *device)
{
    json_t *wanted = json_object_get(image, "labels"), *label;
    bool labelled = json_object_size(wanted) == 0;
    size_t i;
    json_array_foreach(json_object_get(device, "labels"), i, label) {
        json_t *value = json_object_get(wanted, json_get_text_or(label, "key", ""));
        labelled |= json_equal(value, json_object_get(label, "value"));
    }
    return labelled && same_hex(image, device, "pci_vendor") &&
           same_hex(image, device, "pci_device");
}

static bool is_same_image(json_t *wanted, json_t *seen)
{
    const char *type = json_get_text(wanted, "bitstream_type"), *key = id_key(wanted);
    if (!text_equal(type, json_get_text(seen, "bitstream_type")) ||
        !text_equal(json_get_text(wanted, key), json_get_text(seen, key)))
        return false;
    return !text_equal(type, "functional") ||
           (json_get_flag(wanted, "bmc") == json_get_flag(seen, "bmc") &&
            json_get_flag(wanted, "retimer_included") == json_get_flag(seen, "retimer_included"));
}

static const char *status_on(json_t *device, json_t *image)
{
    size_t i;
    json_t *seen;
    json_array_foreach(json_object_get(device, "images"), i, seen) {
        if (is_same_image(image, seen))
            return json_get_text_or(seen, "status", "in no known state");
    }
    return "missing";
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    json_t *devices = json_object_get(facts, "devices"), *image, *device;
    if (!json_is_array(devices)) {
        verdict_garbled(verdict);
        return;
    }
    size_t wanted = 0, written = 0, i, j;
    json_array_foreach(json_object_get(spec, "images"), i, image) {
        json_array_foreach(devices, j, device) {
            if (!is_meant_for(image, device))
                continue;
            const char *status = status_on(device, image);
            if (text_equal(status, "completed"))
                written++;
            else if (written == wanted)
                verdict_give(verdict, STATUS_OUT_OF_SYNC, "the %s image %s is %s on %s of %s",
                             json_get_text(image, "bitstream_type"),
                             json_get_text(image, id_key(image)), status,
                             json_get_text_or(device, "address", "a device"),
                             json_get_text_or(device, "host", "a host"));
            wanted++;
        }
    }
    if (written == wanted)
        verdict_give(verdict, STATUS_IN_SYNC, "%s",
                     wanted ? "every image is written to its devices"
                            : "no enabled device is meant to have any of the images");
    snprintf(verdict->expected, sizeof(verdict->expected), "%s written",
             count_of(wanted, "image").text);
    snprintf(verdict->seen, sizeof(verdict->seen), "%s written", count_of(written, "image").text);
}

static const struct field fields[] = {
    {.name = "images",
     .type = FIELD_ANY,
     .flags = FIELD_REQUIRED | FIELD_VERBATIM,
     .check = check_images},
    {0},
};

const struct check_kind firmware_kind = {
    .name = "firmware",
    .fields = fields,
    .places = CHECK_THROUGH_API,
    .judge = judge,
};
