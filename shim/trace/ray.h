/* What a Ray worker, and each of its descendants, knows of its place in the cluster. */
#ifndef SP_TRACE_RAY_H
#define SP_TRACE_RAY_H

#include <stdbool.h>

#define SP_RAY_NAME 128

/* Either may be empty. */
struct sp_ray_actor {
    char class_name[SP_RAY_NAME], name[SP_RAY_NAME];
};

/* At load, before Ray's title replaces the command line. */
void sp_ray_configure(void);

/* A folder among Ray's logs, and a name for the job. Both are NULL outside Ray. */
const char *sp_ray_output(void);
const char *sp_ray_job(void);
/* NULL until there is one. */
const struct sp_ray_actor *sp_ray_actor(void);

enum sp_ray_news {
    SP_RAY_NOTHING,
    SP_RAY_CALL_BEGAN,
    SP_RAY_CALL_ENDED
};

/* Takes a new process title. A call's name, such as "Class.method", points into it. */
enum sp_ray_news sp_ray_take_title(const char *title, const char **call);

#endif
