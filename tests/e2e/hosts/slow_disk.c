/* A preload that makes each mkdir slow, as a network file system does. */
#include "base/compiler.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A sanitizer calls this as it starts, when its own usleep does not work yet. */
SP_UNSANITIZED int mkdir(const char *path, mode_t mode)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000000}, NULL);
    return mkdirat(AT_FDCWD, path, mode);
}
