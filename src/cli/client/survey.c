#include "cli/client/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "cli/client/endpoint.h"
#include "sys/clock.h"

#define KEPT_BYTES_MAX 4096 /* Of a reply: enough for a problem document. The rest is dropped. */
#define ANY_INDEX SIZE_MAX

struct ready_query {
    CURL *curl;
    struct api_endpoint endpoint;
    struct buf reply;
};

static size_t keep_beginning(char *data, size_t size, size_t count, void *context)
{
    struct buf *reply = context;
    if (reply->length + size * count <= KEPT_BYTES_MAX)
        buf_add(reply, data, size * count);
    return size * count;
}

static void ask(struct ready_query *query, CURLM *multi, const struct config *config, size_t index,
                struct error *trouble)
{
    CURL *curl = query->curl = multi ? curl_easy_init() : NULL;
    if (!curl) {
        error_set(trouble, "cannot start libcurl");
        return;
    }
    if (endpoint_aim(&query->endpoint, curl, config, index, trouble) < 0)
        return;
    char *url = xasprintf("%s/readyz", query->endpoint.base);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_beginning);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &query->reply);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* Do not wait for a lookup that hangs. */
#endif
    curl_multi_add_handle(multi, curl);
    error_as(trouble, ERROR_UNAVAILABLE, "no answer in time");
    free(url);
}

static void explain_silence(CURL *curl, CURLcode code, struct error *trouble)
{
    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        error_as(trouble, ERROR_DENIED, "its certificate is not trusted (check MUSTER_CA)");
    else
        error_as(trouble, code == CURLE_URL_MALFORMAT ? ERROR_INVALID : ERROR_UNAVAILABLE, "%s",
                 code == CURLE_COULDNT_CONNECT && cause ? strerror((int)cause)
                                                        : curl_easy_strerror(code));
}

static enum readiness judge(struct ready_query *query, CURLcode code, struct error *trouble)
{
    if (code != CURLE_OK) {
        explain_silence(query->curl, code, trouble);
        return READINESS_NO_ANSWER;
    }
    long status = 0;
    curl_easy_getinfo(query->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200)
        return READINESS_READY;
    json_t *problem = json_loads(buf_text(&query->reply), 0, NULL);
    const char *detail = status == 503 ? json_get_text(problem, "detail") : NULL;
    enum readiness readiness = detail ? READINESS_NOT_READY : READINESS_NO_ANSWER;
    if (detail)
        error_as(trouble, ERROR_UNAVAILABLE, "%s", detail);
    else
        error_as(trouble, status >= 500 ? ERROR_UNAVAILABLE : ERROR_FAILED,
                 "HTTP %ld, and not from Muster's API", status);
    json_decref(problem);
    return readiness;
}

static void take_answers(struct ready_survey *survey, CURLM *multi, struct ready_query *queries)
{
    int left;
    for (const CURLMsg *done; (done = curl_multi_info_read(multi, &left));) {
        size_t index = 0;
        while (queries[index].curl != done->easy_handle)
            index++;
        survey->readiness[index] =
            judge(&queries[index], done->data.result, &survey->troubles[index]);
    }
}

static void await_answers(struct ready_survey *survey, CURLM *multi, struct ready_query *queries,
                          size_t wanted)
{
    int64_t deadline_ms = clock_mono_ms() + SURVEY_TIMEOUT_MS;
    for (int running; curl_multi_perform(multi, &running) == CURLM_OK;) {
        take_answers(survey, multi, queries);
        int64_t now_ms = clock_mono_ms();
        bool any_ready = survey_find(survey, READINESS_READY, 0) >= 0;
        if (any_ready || survey_find(survey, READINESS_NOT_READY, 0) >= 0)
            deadline_ms = min_ms(deadline_ms, now_ms + SURVEY_STRAGGLER_MS);
        bool found = wanted == ANY_INDEX ? any_ready : survey->readiness[wanted] == READINESS_READY;
        if (found || running == 0 || now_ms >= deadline_ms)
            return;
        curl_multi_poll(multi, NULL, 0, (int)(deadline_ms - now_ms), NULL);
    }
}

/* Ends early once the one at `wanted` is ready. */
static void run(struct ready_survey *survey, const struct config *config, size_t wanted)
{
    struct ready_query queries[CONFIG_URLS_MAX] = {0};
    CURLM *multi = curl_multi_init();
    *survey = (struct ready_survey){0};
    for (size_t i = 0; i < config->url_count; i++)
        ask(&queries[i], multi, config, i, &survey->troubles[i]);
    await_answers(survey, multi, queries, wanted);
    for (size_t i = 0; i < config->url_count; i++) {
        curl_multi_remove_handle(multi, queries[i].curl);
        curl_easy_cleanup(queries[i].curl);
        endpoint_fini(&queries[i].endpoint);
        buf_fini(&queries[i].reply);
    }
    curl_multi_cleanup(multi);
}

void survey_take(struct ready_survey *survey, const struct config *config)
{
    run(survey, config, ANY_INDEX);
}

/* Another being ready is not enough: two URLs may lead to one controller. */
bool survey_finds_successor(const struct config *config, size_t index)
{
    struct ready_survey survey;
    run(&survey, config, index);
    return survey.readiness[index] != READINESS_READY &&
           survey_find(&survey, READINESS_READY, 0) >= 0;
}

int survey_find(const struct ready_survey *survey, enum readiness readiness, size_t from)
{
    for (size_t index = from; index < CONFIG_URLS_MAX; index++) {
        if (survey->readiness[index] == readiness)
            return (int)index;
    }
    return -1;
}

int survey_explain(const struct ready_survey *survey, const struct config *config,
                   struct error *err)
{
    struct buf text = {0};
    enum error_kind kind = survey->troubles[0].kind;
    for (size_t i = 0; i < config->url_count; i++) {
        buf_printf(&text, "%s%s (%s)", i ? ", " : "", config->urls[i], survey->troubles[i].text);
        if (survey->troubles[i].kind == ERROR_UNAVAILABLE)
            kind = ERROR_UNAVAILABLE;
    }
    error_as(err, kind, "no controller is ready: %s", buf_text(&text));
    buf_fini(&text);
    return -1;
}
