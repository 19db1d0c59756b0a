/* A library that is loaded RTLD_LOCAL, and hides one of its dependency's functions. */
#include "look_up.h"

int cudnnCreate(void)
{
    return 3;
}

void look_up_in_plugin(void *handle, const char *name)
{
    look_up(handle, name);
}
