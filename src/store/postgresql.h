/* The driver for a PostgreSQL server. All that Muster keeps there is in the schema `muster`. */
#ifndef STORE_POSTGRESQL_H
#define STORE_POSTGRESQL_H
#include "store/driver.h"

extern const struct driver postgresql_driver;
#endif
