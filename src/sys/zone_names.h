/* The names of timezones, from tzdata.zi. That file lists them all, even where a distribution keeps
 * the old ones in a package of their own, as Debian 13 and Ubuntu 24.04 do. */
#ifndef SYS_ZONE_NAMES_H
#define SYS_ZONE_NAMES_H

/* Why `folder` has no valid zone of this name, and what to do about it. The caller frees it. */
char *zone_name_advice(const char *folder, const char *name);
#endif
