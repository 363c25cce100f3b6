#include "checks/values/owner.h"

#include <string.h>

#include "base/text.h"

int64_t account_number(const char *account)
{
    int64_t id;
    struct error not_a_number;
    const char *digits = account + (account[0] == '+');
    return text_to_count(digits, 0, UINT32_MAX, &id, &not_a_number) < 0 ? -1 : id;
}

static bool copy_account(char account[static ACCOUNT_BYTES_MAX + 1], const char *text,
                         size_t length)
{
    if (length > ACCOUNT_BYTES_MAX)
        return false;
    memcpy(account, text, length);
    account[length] = '\0';
    return !strpbrk(account, ":\t\r\n") &&
           (length == 0 || (text[0] != ' ' && text[length - 1] != ' '));
}

static bool split(const char *text, const char *separator, struct owner *owner)
{
    size_t length = strcspn(text, separator);
    const char *group = text + length + (text[length] != '\0');
    owner->login_group = text[length] && !*group;
    return copy_account(owner->user, text, length) &&
           copy_account(owner->group, group, strlen(group)) && (length > 0 || *group) &&
           !(owner->login_group && account_number(owner->user) >= 0);
}

int owner_parse(const char *text, struct owner *owner, struct error *err)
{
    if (split(text, ":", owner))
        return 0;
    if (strlen(text) > ACCOUNT_BYTES_MAX)
        return error_invalid(err, "a user or a group may have up to %d bytes", ACCOUNT_BYTES_MAX);
    return error_invalid(err, "\"%.80s\" is not an owner; write USER, USER:GROUP or :GROUP", text);
}

bool owner_split_at_dot(struct owner *owner)
{
    struct owner dotted;
    if (owner->group[0] || owner->login_group || !strchr(owner->user, '.') ||
        !split(owner->user, ".", &dotted))
        return false;
    *owner = dotted;
    return true;
}
