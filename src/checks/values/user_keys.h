/* The lines of an authorized_keys file, as sshd(8) describes them: [OPTIONS] TYPE BASE64 [COMMENT].
 */
#ifndef CHECKS_VALUES_USER_KEYS_H
#define CHECKS_VALUES_USER_KEYS_H
#include "base/digest.h"
#include "base/json.h"

#define SSH_FOLDER ".ssh"
#define SSH_FOLDER_MODE 0700
#define SSH_KEYS_FILE SSH_FOLDER "/authorized_keys"
#define SSH_KEYS_MODE 0600

/* Each key of a host's file goes into the facts, so a file with more is out of sync as a whole. */
#define SSH_KEYS_MAX 512

/* Give a digest of a line's options and key, which its spacing and comment do not change. Returns
 * false if the line holds no public key. */
bool ssh_key_digest(const char *line, struct digest *digest);

/* Accept one public key as someone may have pasted it, and return it as a clean line; or NULL. The
 * error never quotes the text, which may be a private key. */
json_t *ssh_key_read(const char *pasted, struct error *err);
#endif
