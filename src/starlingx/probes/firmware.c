/* The enabled PCI devices of each host, with their labels and the images written to them.
 *
 * The notes hold `hosts`, those still to ask about; `devices` and `images`, each by UUID. */
#include "starlingx/probes/probes.h"

/* Every enabled device becomes part of the stored facts. With more, the probe fails. */
#define DEVICES_MAX 4096

static json_t *find_in(const struct stx_op *op, const char *note, json_t *row, const char *key)
{
    return json_object_get(json_object_get(op->notes, note), json_get_text_or(row, key, ""));
}

static void append_to(json_t *device, const char *list, json_t *value)
{
    if (!json_object_get(device, list))
        json_put(device, list, json_array());
    json_array_append_new(json_object_get(device, list), value);
}

static void conclude(struct stx_op *op)
{
    json_t *devices = json_array(), *device;
    const char *uuid;
    json_object_foreach(json_object_get(op->notes, "devices"), uuid, device)
        json_array_append(devices, device);
    stx_op_conclude(op, json_pack("{so}", "devices", devices));
}

static json_t *describe_image(json_t *image, json_t *state)
{
    return json_pack(
        "{so* so* so* so* sb sb so*}", "bitstream_type", fact_text(image, "bitstream_type"),
        "bitstream_id", fact_text(image, "bitstream_id"), "key_signature",
        fact_text(image, "key_signature"), "revoke_key_id",
        json_is_integer(json_object_get(image, "revoke_key_id"))
            ? json_sprintf("%lld", (long long)json_get_int(image, "revoke_key_id", 0))
            : fact_text(image, "revoke_key_id"),
        "bmc", json_get_flag(image, "bmc"), "retimer_included",
        json_get_flag(image, "retimer_included"), "status", fact_text(state, "status"));
}

static void take_states(struct stx_op *op)
{
    size_t i;
    json_t *state;
    json_array_foreach(op->reply, i, state) {
        json_t *device = find_in(op, "devices", state, "pcidevice_uuid");
        json_t *image = find_in(op, "images", state, "image_uuid");
        if (device && !image) {
            stx_op_fail_for_key(op, "image_uuid");
            return;
        }
        if (device)
            append_to(device, "images", describe_image(image, state));
    }
    conclude(op);
}

static void take_images(struct stx_op *op)
{
    json_t *images = json_object(), *image;
    size_t i;
    json_array_foreach(op->reply, i, image)
        json_object_set(images, json_get_text(image, "uuid"), image);
    json_put(op->notes, "images", images);
    stx_op_list(op, SERVICE_SYSINV, "/v1/device_image_state", "device_image_state", take_states);
}

static void take_labels(struct stx_op *op)
{
    size_t i;
    json_t *label;
    json_array_foreach(op->reply, i, label) {
        json_t *device = find_in(op, "devices", label, "pcidevice_uuid");
        if (device)
            append_to(device, "labels",
                      json_pack("{so* so*}", "key", fact_text(label, "label_key"), "value",
                                fact_text(label, "label_value")));
    }
    stx_op_list(op, SERVICE_SYSINV, "/v1/device_images", "device_images", take_images);
}

static void ask_next_host(struct stx_op *op);

static void take_devices(struct stx_op *op)
{
    json_t *hosts = json_object_get(op->notes, "hosts"), *row;
    json_t *devices = json_object_get(op->notes, "devices");
    size_t i;
    json_array_foreach(op->reply, i, row) {
        if (!json_get_text(row, "uuid") || !json_object_get(row, "enabled")) {
            stx_op_fail_for_key(op, json_get_text(row, "uuid") ? "enabled" : "uuid");
            return;
        }
        if (json_get_flag(row, "enabled"))
            json_put(devices, json_get_text(row, "uuid"),
                     json_pack("{so* so* so* so*}", "host",
                               fact_text(json_array_get(hosts, 0), "hostname"), "address",
                               fact_text(row, "pciaddr"), "pci_vendor",
                               fact_text(row, "pvendor_id"), "pci_device",
                               fact_text(row, "pdevice_id")));
    }
    json_array_remove(hosts, 0);
    if (json_object_size(devices) > DEVICES_MAX)
        stx_op_fail(op, "it has more than %d enabled PCI devices", DEVICES_MAX);
    else
        ask_next_host(op);
}

static void ask_next_host(struct stx_op *op)
{
    json_t *host = json_array_get(json_object_get(op->notes, "hosts"), 0);
    if (host)
        stx_op_list_of_host(op, host, "pci_devices", take_devices);
    else if (json_object_size(json_object_get(op->notes, "devices")) == 0)
        conclude(op);
    else
        stx_op_list(op, SERVICE_SYSINV, "/v1/device_labels", "device_labels", take_labels);
}

static void take_hosts(struct stx_op *op)
{
    json_object_set(op->notes, "hosts", op->reply);
    json_put(op->notes, "devices", json_object());
    if (json_array_size(op->reply) == 0)
        stx_op_fail(op, "sysinv lists no host");
    else
        ask_next_host(op);
}

void probe_firmware(struct stx_op *op)
{
    stx_op_list(op, SERVICE_SYSINV, "/v1/ihosts", "ihosts", take_hosts);
}
