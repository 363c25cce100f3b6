/* The driver for an SQLite file. */
#ifndef STORE_SQLITE_H
#define STORE_SQLITE_H
#include "store/driver.h"

extern const struct driver sqlite_driver;
#endif
