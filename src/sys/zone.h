/* Timezones, from the system's TZif files (tzfile(5)). The C library can only do this by changing
 * TZ for the whole process, which is not safe beside other threads. */
#ifndef SYS_ZONE_H
#define SYS_ZONE_H
#include <stdbool.h>
#include <stdint.h>

#define ZONE_FOLDER "/usr/share/zoneinfo"

/* A cache of zones, for one thread. It reads a zone again after an hour, to follow updates of
 * tzdata, or after ten seconds if any zone was missing. */
struct zones;

struct zones *zones_new(const char *folder);
void zones_free(struct zones *zones);

/* Set how far the zone is ahead of UTC at that time. False if it has no valid file. */
bool zones_offset(struct zones *zones, const char *name, int64_t wall_ms, int64_t *offset_ms);

/* What to do about a zone that has no valid file. The text lasts until the next call on `zones`. */
const char *zones_advice(struct zones *zones, const char *name);
#endif
