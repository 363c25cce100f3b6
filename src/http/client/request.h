/* What the HTTP client is asked to send, and what it brings back. */
#ifndef HTTP_CLIENT_REQUEST_H
#define HTTP_CLIENT_REQUEST_H
#include "base/buf.h"
#include "base/duration.h"
#include "http/client/kept_connection.h"

/* A file as the one part of a multipart form. It is read piece by piece, as the peer takes it. */
struct http_upload {
    const char *field, *file_name;
    int fd; /* Of a regular file. */
};

/* The client copies every member but `kept_connection`. */
struct http_request {
    const char *url;            /* A user and password in it are sent as basic authentication. */
    const char *const *headers; /* Optional: "Name: value", then NULL. */
    const struct buf *body;     /* Makes it a POST; NULL for a GET. */
    int64_t timeout_ms;         /* For the whole call, from the name's look-up to the last byte. */
    const struct http_upload *upload; /* Optional, in place of `body`. */
    const char *method;               /* Optional, in place of GET or POST. */
    const char *kept_header;          /* Optional: a header whose value the response keeps. */
    size_t reply_bytes_max;
    bool discard_reply; /* Count the reply's body against that bound, but keep none of it. */
    const char *user, *password;                  /* Optional: for basic authentication. */
    struct http_kept_connection *kept_connection; /* Optional. It must outlive the call. */

    const char *ca;          /* PEM: trust these alone. NULL for the system's. */
    X509_STORE *trusted;     /* Optional, in place of `ca`: saves reading it for each call. */
    bool unverified;         /* Accept any certificate. */
    const char *server_name; /* Optional: the name to ask for and verify, in place of the URL's. */
    const char *certificate; /* Optional PEM, with `key`: shown to the server. */
    const char *key;
};

struct http_response {
    long status;
    struct buf body;
    char *header; /* The value of the request's `kept_header`, or NULL. */
};
#endif
