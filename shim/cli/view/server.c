#include "cli/view/server.h"

#include "base/clock.h"
#include "base/thread.h"
#include "cli/interruption.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/words.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Python starts slowly from a cluster's shared disk. */
#define START_SECONDS 60
#define POLL (20 * SP_MS)
#define LAST_WORDS_BYTES 1024
#define INSTEAD                                                                                  \
    "Write the page to a file with `stepprof report --html`, and copy that to a machine with a " \
    "browser"

/* `python3 -m http.server`, less its lookup of our host name, which stalls where DNS is broken. */
#define PYTHON_SERVER                                    \
    "import runpy, socket; socket.getfqdn = lambda *_: " \
    "'localhost'; runpy.run_module('http.server', run_name='__main__')"

/* In order of choice. Each serves its current folder, and PORT stands for the port. */
static const char *const servers[][10] = {
    /* -I and -S: import nothing but Python's own modules. */
    {"python3", "-I", "-S", "-c", (PYTHON_SERVER), "--bind", SP_LOOPBACK, "PORT"},
    {"busybox", "httpd", "-f", "-c", "/dev/null", "-p", (SP_LOOPBACK ":PORT")},
};

static struct sockaddr_in loopback(unsigned port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static unsigned free_port(unsigned wanted)
{
    struct sockaddr_in address = loopback(wanted);
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* As the servers do: a connection that is closing does not hold the port. */
    if (probe < 0 || setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(probe, (struct sockaddr *)&address, size) != 0 ||
        getsockname(probe, (struct sockaddr *)&address, &size) != 0) {
        if (wanted)
            sp_fail("cannot listen on port %u: %s. Choose another, or leave --port out", wanted,
                    strerror(errno));
        sp_fail("cannot listen on " SP_LOOPBACK ": %s. " INSTEAD, strerror(errno));
    }
    close(probe);
    return ntohs(address.sin_port);
}

static bool is_listening(unsigned port)
{
    struct sockaddr_in address = loopback(port), ours = {0};
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    /* TCP lets a socket connect to itself, if the kernel happens to give it that very port. */
    bool answers = connect(probe, (struct sockaddr *)&address, sizeof address) == 0 &&
                   getsockname(probe, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) == 0 &&
                   ours.sin_port != address.sin_port;
    close(probe);
    return answers;
}

void sp_server_check(unsigned port)
{
    bool found = false;
    for (size_t i = 0; i < SP_COUNT(servers); i++)
        found |= sp_find_program(servers[i][0]) != NULL;
    if (!found)
        sp_fail("serving the page needs python3 or busybox, and neither is on PATH. " INSTEAD);
    free_port(port);
}

static _Noreturn void become(const sp_words *command, const char *folder, int output, pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    int nothing = open("/dev/null", O_RDWR);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
    }
    dup2(output, STDERR_FILENO);
    if (chdir(folder) == 0)
        execvp(command->items[0], (char *const *)command->items);
    perror(command->items[0]);
    _exit(EXIT_FAILURE);
}

static struct sp_server spawn(const char *program, const char *const *row, const char *folder,
                              unsigned port)
{
    sp_words command = {0};
    sp_words_add(&command, sp_absolute_path(program));
    for (const char *const *word = row + 1; *word; word++)
        sp_words_add(&command, sp_replaced(*word, "PORT", sp_format("%u", port)));

    /* Not a pipe, which its log of requests would fill. */
    struct sp_server server = {
        .name = row[0], .port = port, .output = memfd_create("stepprof-server", MFD_CLOEXEC)};
    pid_t parent = getpid();
    server.pid = server.output < 0 ? -1 : fork();
    if (server.pid < 0)
        sp_fail("cannot start %s: %s", server.name, strerror(errno));
    if (server.pid == 0)
        become(&command, folder, server.output, parent);
    setpgid(server.pid, server.pid);
    return server;
}

const char *sp_server_ending(const struct sp_server *server)
{
    /* Not reaped, so that its id stays ours to kill. */
    siginfo_t ended = {0};
    if (waitid(P_PID, (id_t)server->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid)
        return NULL;
    if (ended.si_code != CLD_EXITED)
        return strsignal(ended.si_status);
    char tail[LAST_WORDS_BYTES + 1] = {0};
    off_t size = lseek(server->output, 0, SEEK_END);
    bool is_read = pread(server->output, tail, LAST_WORDS_BYTES,
                         size > LAST_WORDS_BYTES ? size - LAST_WORDS_BYTES : 0) > 0;
    sp_words lines = sp_split(is_read ? tail : NULL, "\n");
    return lines.count ? sp_shown(lines.items[lines.count - 1])
                       : sp_format("exit status %d", ended.si_status);
}

void sp_server_stop(const struct sp_server *server)
{
    kill(-server->pid, SIGKILL);
    waitpid(server->pid, NULL, 0);
    close(server->output);
}

/* NULL once it listens; otherwise why it does not. */
static const char *await(const struct sp_server *server)
{
    for (uint64_t deadline = sp_now() + START_SECONDS * SP_SECOND; sp_now() < deadline;) {
        const char *ending = sp_server_ending(server);
        if (ending || is_listening(server->port))
            return ending;
        if (sp_was_interrupted())
            return "interrupted";
        sp_sleep(POLL);
    }
    return sp_format("no answer in %d s", START_SECONDS);
}

struct sp_server sp_server_start(const char *folder, unsigned port)
{
    sp_server_check(port);
    for (size_t i = 0; i < SP_COUNT(servers); i++) {
        const char *program = sp_find_program(servers[i][0]);
        if (!program)
            continue;
        struct sp_server server = spawn(program, servers[i], folder, free_port(port));
        const char *failure = await(&server);
        if (!failure)
            return server;
        sp_server_stop(&server);
        sp_interruptions_obey();
        sp_say("%s could not serve the page: %s", server.name, failure);
    }
    sp_fail("no server would start. " INSTEAD);
}
