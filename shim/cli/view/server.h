/* Serves a folder on loopback, through a web server that the machine already has. */
#ifndef SP_CLI_VIEW_SERVER_H
#define SP_CLI_VIEW_SERVER_H

#include <stdbool.h>
#include <sys/types.h>

#define SP_LOOPBACK "127.0.0.1"

struct sp_server {
    const char *name;
    pid_t pid;
    unsigned port;
    int output;
};

/* Ends the process if no server is installed or `port` is taken. Port 0 is any that is free. */
void sp_server_check(unsigned port);
/* Returns once it listens, or ends the process. The server dies with this process. */
struct sp_server sp_server_start(const char *folder, unsigned port);
/* NULL while it runs; otherwise what it last said. */
const char *sp_server_ending(const struct sp_server *server);
void sp_server_stop(const struct sp_server *server);

#endif
