/* The other side of exchange.c: the calls by which libmicrohttpd drives a server's exchanges.
 * Handlers include exchange.h instead. */
#ifndef HTTP_SERVER_EXCHANGE_DRIVER_H
#define HTTP_SERVER_EXCHANGE_DRIVER_H
#include <microhttpd.h>

#include "http/server/config.h"
#include "http/server/connection.h"

/* `config` and `connections` are borrowed. Each of libmicrohttpd's connections must have its
 * http_connection as its socket context. */
struct exchange_driver *exchange_driver_new(const struct http_server_config *config,
                                            struct http_connections *connections,
                                            bool loopback_names_only);
void exchange_driver_free(struct exchange_driver *driver); /* After libmicrohttpd has stopped. */

/* Refuse the requests that await a late reply, end the streams, and start no further work. No
 * connection is left suspended for those, which would make libmicrohttpd abort when it stops. */
void exchange_driver_stop(struct exchange_driver *driver);

/* libmicrohttpd's callbacks for the progress of a request, and for its end. */
enum MHD_Result exchange_driver_advance(void *driver, struct MHD_Connection *mhd, const char *path,
                                        const char *method, const char *version, const char *data,
                                        size_t *length, void **slot);
void exchange_driver_end(void *driver, struct MHD_Connection *mhd, void **slot,
                         enum MHD_RequestTerminationCode why);
#endif
