/* What the simulator uses, and glibc 2.28 lacks. */
#include <sys/syscall.h>
#include <unistd.h>

#define gettid() ((pid_t)syscall(SYS_gettid))
