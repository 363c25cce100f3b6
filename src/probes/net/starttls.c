#include "probes/net/starttls.h"

#include <openssl/asn1.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* How much of a server's refusal an error quotes. */
#define QUOTE_BYTES_MAX 120

/* SMTP has the most steps: the greeting, EHLO and STARTTLS. */
#define STEPS_MAX 3

#define IMAP_TAG "a"
#define LDAP_EXTENDED_RESPONSE 24
#define BER_SEQUENCE 0x30

/* RFC 4511, section 4.14.1: message 1 is an ExtendedRequest with the OID of StartTLS. */
#define LDAP_REQUEST                       \
    "\x30\x1d\x02\x01\x01\x77\x18\x80\x16" \
    "1.3.6.1.4.1.1466.20037"
/* SSLRequest: its length, and the code 80877103. */
#define POSTGRES_REQUEST "\x00\x00\x00\x08\x04\xd2\x16\x2f"

enum starttls_reply { REPLY_PARTIAL, REPLY_YES, REPLY_NO, REPLY_OTHER_PROTOCOL };

struct starttls {
    const struct starttls_protocol *protocol;
    const struct starttls_step *step;
    struct buf unsent, heard;
    size_t heard_bytes;
    char quote[QUOTE_BYTES_MAX]; /* The last that the server said. */
};

struct starttls_step {
    const char *request;
    size_t request_bytes;
    const char *yes; /* How a good reply starts, where replies are lines. */
};

struct starttls_protocol {
    const char *word, *title;
    enum starttls_reply (*read)(struct starttls *talk);
    size_t step_count;
    struct starttls_step steps[STEPS_MAX];
};

/* Judge each whole line that has come, until one ends the reply. */
static enum starttls_reply
read_lines(struct starttls *talk, enum starttls_reply (*judge)(const char *line, const char *yes))
{
    enum starttls_reply reply = REPLY_PARTIAL;
    const char *line = buf_text(&talk->heard), *end = line + talk->heard.length, *newline;
    while (reply == REPLY_PARTIAL && (newline = memchr(line, '\n', (size_t)(end - line)))) {
        size_t length = (size_t)(newline - line);
        const char *trimmed = text_trim(line, &length);
        text_clean(talk->quote, sizeof(talk->quote), trimmed, length);
        reply = judge(talk->quote, talk->step->yes);
        line = newline + 1;
    }
    buf_consume(&talk->heard, talk->heard.length - (size_t)(end - line));
    return reply;
}

/* RFC 5321, section 4.2: each line has the code, and all but the last a hyphen after it. */
static enum starttls_reply judge_smtp_line(const char *line, const char *yes)
{
    if (strspn(line, "0123456789") != 3)
        return REPLY_OTHER_PROTOCOL;
    if (line[3] == '-')
        return REPLY_PARTIAL;
    return text_starts_with(line, yes) ? REPLY_YES : REPLY_NO;
}

static enum starttls_reply read_smtp(struct starttls *talk)
{
    return read_lines(talk, judge_smtp_line);
}

/* RFC 9051, section 2.2.2: lines with the tag * may come before the one that ends a command. */
static enum starttls_reply judge_imap_line(const char *line, const char *yes)
{
    if (strncasecmp(line, yes, strlen(yes)) == 0)
        return REPLY_YES;
    if (line[0] == yes[0] && line[1] == ' ')
        return REPLY_NO;
    return text_starts_with(line, "* ") ? REPLY_PARTIAL : REPLY_OTHER_PROTOCOL;
}

static enum starttls_reply read_imap(struct starttls *talk)
{
    return read_lines(talk, judge_imap_line);
}

/* Step to the content of a BER element, and return its length; -1 unless it is whole and has `tag`.
 */
static long enter_element(const unsigned char **at, const unsigned char *end, int tag)
{
    long length;
    int found, class;
    bool bad = ASN1_get_object(at, &length, &found, &class, end - *at) & 0x80;
    ERR_clear_error();
    return bad || found != tag ? -1 : length;
}

/* SEQUENCE {messageID INTEGER, ExtendedResponse {resultCode ENUMERATED, ...}} */
static enum starttls_reply read_ldap(struct starttls *talk)
{
    const unsigned char *at = (const unsigned char *)buf_text(&talk->heard);
    const unsigned char *end = at + talk->heard.length;
    if (*at != BER_SEQUENCE)
        return REPLY_OTHER_PROTOCOL;
    if (enter_element(&at, end, V_ASN1_SEQUENCE) < 0)
        return REPLY_PARTIAL;
    long id_length = enter_element(&at, end, V_ASN1_INTEGER);
    if (id_length < 0)
        return REPLY_OTHER_PROTOCOL;
    at += id_length;
    if (enter_element(&at, end, LDAP_EXTENDED_RESPONSE) < 0 ||
        enter_element(&at, end, V_ASN1_ENUMERATED) != 1)
        return REPLY_OTHER_PROTOCOL;
    snprintf(talk->quote, sizeof(talk->quote), "result code %u", *at);
    return *at == 0 ? REPLY_YES : REPLY_NO;
}

/* PostgreSQL answers with one byte. A server that has no room for us sends an error, E, in its
 * place. */
static enum starttls_reply read_postgres(struct starttls *talk)
{
    const char *answer = buf_text(&talk->heard);
    if (answer[0] != 'E' && (talk->heard.length != 1 || (answer[0] != 'S' && answer[0] != 'N')))
        return REPLY_OTHER_PROTOCOL;
    snprintf(talk->quote, sizeof(talk->quote), "%s",
             answer[0] == 'E' ? "it reports an error" : "it has ssl off");
    return answer[0] == 'S' ? REPLY_YES : REPLY_NO;
}

#define SEND(bytes) .request = (bytes), .request_bytes = sizeof(bytes) - 1

/* We ask even if the server does not list STARTTLS, so that a refusal is in its own words. */
static const struct starttls_protocol protocols[] = {
    {"smtp",
     "SMTP",
     read_smtp,
     3,
     {{SEND(""), "220"}, {SEND("EHLO muster.invalid\r\n"), "250"}, {SEND("STARTTLS\r\n"), "220"}}},
    {"imap",
     "IMAP",
     read_imap,
     2,
     {{SEND(""), "* OK"}, {SEND(IMAP_TAG " STARTTLS\r\n"), IMAP_TAG " OK"}}},
    {"ldap", "LDAP", read_ldap, 1, {{SEND(LDAP_REQUEST)}}},
    {"postgres", "PostgreSQL's protocol", read_postgres, 1, {{SEND(POSTGRES_REQUEST)}}},
};

bool starttls_is_agreed(const struct starttls *talk)
{
    return talk->step == talk->protocol->steps + talk->protocol->step_count;
}

static void go_to(struct starttls *talk, const struct starttls_step *step)
{
    talk->step = step;
    if (!starttls_is_agreed(talk))
        buf_add(&talk->unsent, step->request, step->request_bytes);
}

struct starttls *starttls_new(const char *protocol, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(protocols); i++) {
        if (!text_equal(protocols[i].word, protocol))
            continue;
        struct starttls *talk = NEW(struct starttls);
        talk->protocol = &protocols[i];
        go_to(talk, protocols[i].steps);
        return talk;
    }
    error_invalid(err, "this agent does not know `starttls: %.64s`; upgrade it", protocol);
    return NULL;
}

void starttls_free(struct starttls *talk)
{
    if (!talk)
        return;
    buf_fini(&talk->unsent);
    buf_fini(&talk->heard);
    free(talk);
}

struct buf *starttls_unsent(struct starttls *talk)
{
    return &talk->unsent;
}

int starttls_hear(struct starttls *talk, const char *bytes, size_t length, struct error *err)
{
    talk->heard_bytes += length;
    if (talk->heard_bytes > STARTTLS_HEARD_BYTES_MAX)
        return error_set(err, "says more than %s before TLS",
                         count_of(STARTTLS_HEARD_BYTES_MAX, "byte").text);
    buf_add(&talk->heard, bytes, length);
    while (talk->heard.length > 0 && !starttls_is_agreed(talk)) {
        switch (talk->protocol->read(talk)) {
        case REPLY_PARTIAL:
            return 0;
        case REPLY_YES:
            go_to(talk, talk->step + 1);
            break;
        case REPLY_NO:
            return error_set(err, "refuses STARTTLS: %s", talk->quote);
        case REPLY_OTHER_PROTOCOL:
            return error_set(err, "does not speak %s", talk->protocol->title);
        }
    }
    return 0;
}
