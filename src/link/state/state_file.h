/* The files in which an agent keeps what it needs for its link. */
#ifndef LINK_STATE_STATE_FILE_H
#define LINK_STATE_STATE_FILE_H

#define KEY_FILE "key.pem"
#define EPOCH_FILE "epoch"
#define CREDENTIALS_FILE "identity.json"
#define CONTROLLERS_FILE "controllers.json"

/* Bits of a set, in the order of writing. */
enum state_file {
    STATE_KEY = 1 << 0,
    STATE_EPOCH = 1 << 1,
    STATE_IDENTITY = 1 << 2,
    STATE_CONTROLLERS = 1 << 3,
};
#define STATE_FILE_COUNT 4
#endif
