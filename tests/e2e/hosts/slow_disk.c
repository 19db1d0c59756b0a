/* A preload that makes each mkdir slow, as a network file system does. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int mkdir(const char *path, mode_t mode)
{
    usleep(50000);
    return mkdirat(AT_FDCWD, path, mode);
}
