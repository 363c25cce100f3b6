/* Bodies of the type multipart/form-data, taken apart as they arrive. */
#ifndef HTTP_SERVER_FORM_H
#define HTTP_SERVER_FORM_H
#include <microhttpd.h>
#include <stdbool.h>

#define HTTP_FORM_TYPE MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA

/* Takes a piece of a part's content. `new_part` is the part's name with its first piece, and NULL
 * with the rest. Returns false to stop the parser. */
typedef bool http_form_sink(void *context, const char *new_part, const char *data, size_t length);

/* NULL if the request does not announce a form with a boundary. */
struct http_form *http_form_new(struct MHD_Connection *mhd, http_form_sink *sink, void *context);

/* False if the body is malformed, or the sink has stopped the parser. */
bool http_form_feed(struct http_form *form, const char *data, size_t length);

/* Free the form, and return whether its body was whole. NULL counts as whole. */
bool http_form_finish(struct http_form *form);
#endif
