/* One-time codes that sign a browser in to the dashboard, so that no link has to carry a token.
 * The codes are kept only in memory. */
#ifndef API_RESOURCES_SIGN_IN_H
#define API_RESOURCES_SIGN_IN_H
#include <stdbool.h>

struct sign_in *sign_in_new(void);
void sign_in_free(struct sign_in *sign_in);

/* Have the links point to this socket, unless it is a Unix socket. */
void sign_in_set_socket(struct sign_in *sign_in, int listening_fd, bool https);
#endif
