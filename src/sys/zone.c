#include "sys/zone.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/zone_names.h"
#include "sys/zone_rule.h"

/* A real zone's file has a few KiB. A larger one than this counts as no valid zone. */
#define ZONE_BYTES_MAX ((size_t)64 << 10)
/* tzdata has about 600 zones, but misses are cached too, and users choose the names. A full cache
 * is emptied. */
#define ZONES_CACHED_MAX 2048
#define ZONES_CACHED_FOR_MS HOUR_MS
#define MISS_CACHED_FOR_MS (10 * SECOND_MS)

#define HEADER_BYTES 44
#define VERSION_AT 4
#define COUNTS_AT 20
#define TYPE_BYTES 6 /* An offset of four bytes comes first. */
enum { UT_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, TRANSITIONS, TYPES, LETTERS, COUNT_COUNT };

struct zone {
    char *name;
    struct buf file;
    bool valid;   /* A miss is cached too. */
    char *advice; /* For a miss, once it has been asked for. */

    /* These point into the file. */
    const unsigned char *times, *type_numbers, *types;
    size_t time_bytes, transitions, type_count;

    bool has_rule;
    struct zone_rule rule;
};

struct zones {
    char *folder;
    struct index cached;
    int64_t expires_ms;
};

/* Read a big-endian number in two's complement. */
static int64_t read_signed(const unsigned char *bytes, size_t length)
{
    uint64_t value = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++)
        value = value << 8 | bytes[i];
    return (int64_t)value;
}

/* Read the header and data at `start`. Returns where they end, or 0 if they do not fit. */
static size_t read_block(struct zone *zone, size_t start, size_t time_bytes)
{
    const unsigned char *header = (const unsigned char *)buf_text(&zone->file) + start;
    if (zone->file.length - start < HEADER_BYTES || memcmp(header, "TZif", 4) != 0)
        return 0;
    size_t counts[COUNT_COUNT];
    for (size_t i = 0; i < COUNT_COUNT; i++) {
        counts[i] = (size_t)read_signed(header + COUNTS_AT + 4 * i, 4);
        if (counts[i] > ZONE_BYTES_MAX)
            return 0;
    }
    size_t end = start + HEADER_BYTES + counts[TRANSITIONS] * (time_bytes + 1) +
                 counts[TYPES] * TYPE_BYTES + counts[LETTERS] +
                 counts[LEAP_SECONDS] * (time_bytes + 4) + counts[STANDARD_FLAGS] +
                 counts[UT_FLAGS];
    if (end > zone->file.length || counts[TYPES] == 0)
        return 0;
    zone->time_bytes = time_bytes;
    zone->transitions = counts[TRANSITIONS];
    zone->type_count = counts[TYPES];
    zone->times = header + HEADER_BYTES;
    zone->type_numbers = zone->times + zone->transitions * time_bytes;
    zone->types = zone->type_numbers + zone->transitions;
    return end;
}

/* The footer is a rule, perhaps empty, between two newlines. */
static bool read_footer(struct zone *zone, char *footer)
{
    char *end = *footer == '\n' ? strchr(footer + 1, '\n') : NULL;
    if (!end)
        return false;
    *end = '\0';
    zone->has_rule = footer[1] != '\0';
    return !zone->has_rule || zone_rule_parse(footer + 1, &zone->rule);
}

/* From version 2 on, a block with 64-bit times and a footer follow the one for old readers. */
static bool parse(struct zone *zone)
{
    size_t end = read_block(zone, 0, 4);
    if (end && zone->file.data[VERSION_AT]) {
        end = read_block(zone, end, 8);
        if (end && !read_footer(zone, zone->file.data + end))
            return false;
    }
    for (size_t i = 0; end && i < zone->transitions; i++) {
        if (zone->type_numbers[i] >= zone->type_count)
            return false;
    }
    for (size_t i = 0; end && i < zone->type_count; i++) {
        if (llabs(read_signed(zone->types + i * TYPE_BYTES, 4)) >= ZONE_OFFSET_LIMIT_S)
            return false;
    }
    return end != 0;
}

static void zone_free(struct zone *zone)
{
    buf_fini(&zone->file);
    free(zone->advice);
    free(zone->name);
    free(zone);
}

static struct zone *zone_load(const char *folder, const char *name)
{
    struct error ignored;
    struct zone *zone = NEW(struct zone);
    char *path = xasprintf("%s/%s", folder, name);
    zone->name = xstrdup(name);
    zone->valid = !strstr(name, "..") &&
                  file_read(path, ZONE_BYTES_MAX, &zone->file, &ignored) == 0 && parse(zone);
    if (!zone->valid)
        buf_fini(&zone->file);
    free(path);
    return zone;
}

static int64_t zone_offset_s(const struct zone *zone, int64_t utc_s)
{
    size_t passed = zone->transitions;
    while (passed > 0 &&
           read_signed(zone->times + (passed - 1) * zone->time_bytes, zone->time_bytes) > utc_s)
        passed--;
    if (passed == zone->transitions && zone->has_rule)
        return zone_rule_offset_s(&zone->rule, utc_s);
    size_t type = passed > 0 ? zone->type_numbers[passed - 1] : 0;
    return read_signed(zone->types + type * TYPE_BYTES, 4);
}

static void forget_all(struct zones *zones)
{
    INDEX_FOREACH(struct zone, zone, &zones->cached)
        zone_free(zone);
    index_fini(&zones->cached);
}

struct zones *zones_new(const char *folder)
{
    struct zones *zones = NEW(struct zones);
    zones->folder = xstrdup(folder);
    return zones;
}

void zones_free(struct zones *zones)
{
    if (!zones)
        return;
    forget_all(zones);
    free(zones->folder);
    free(zones);
}

static struct zone *zones_find(struct zones *zones, const char *name)
{
    int64_t now_ms = clock_mono_ms();
    if (now_ms >= zones->expires_ms || zones->cached.count >= ZONES_CACHED_MAX) {
        forget_all(zones);
        zones->expires_ms = now_ms + ZONES_CACHED_FOR_MS;
    }
    struct zone *zone = index_find(&zones->cached, name);
    if (!zone) {
        zone = zone_load(zones->folder, name);
        index_add(&zones->cached, zone);
    }
    /* Someone who is told that tzdata is missing will install it and expect that to help. */
    if (!zone->valid)
        zones->expires_ms = min_ms(zones->expires_ms, now_ms + MISS_CACHED_FOR_MS);
    return zone;
}

bool zones_offset(struct zones *zones, const char *name, int64_t wall_ms, int64_t *offset_ms)
{
    const struct zone *zone = zones_find(zones, name);
    if (zone->valid)
        *offset_ms = zone_offset_s(zone, wall_ms / SECOND_MS) * SECOND_MS;
    return zone->valid;
}

const char *zones_advice(struct zones *zones, const char *name)
{
    struct zone *zone = zones_find(zones, name);
    if (!zone->advice)
        zone->advice = zone_name_advice(zones->folder, name);
    return zone->advice;
}
