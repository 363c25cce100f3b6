/* The URL of a receiver of alarms, as --alertmanager gives it. It may contain a password. */
#ifndef CONTROLLER_SETUP_RECEIVER_URL_H
#define CONTROLLER_SETUP_RECEIVER_URL_H
#include "base/error.h"

/* Check the URL, and return the name that logs and metrics know the receiver by, which has no
 * password. The caller frees it. */
char *receiver_url_name(const char *url, struct error *err);
#endif
