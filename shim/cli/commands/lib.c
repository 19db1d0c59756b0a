#include "cli/command.h"
#include "cli/library.h"
#include "cli/message.h"

#include <stdio.h>

static enum sp_status print_library(const struct sp_invocation *invocation)
{
    (void)invocation;
    const char *path = sp_library_path();
    puts(path);
    if (strpbrk(path, " :"))
        sp_warn("LD_PRELOAD splits at spaces and colons, so it cannot hold this path");
    return SP_STATUS_OK;
}

const struct sp_command sp_command_lib = {
    .name = "lib",
    .summary = "print the library's path",
    .description = "Prints the absolute path of " SP_LIBRARY_NAME ". It is looked for beside this "
                   "command and in the lib folder of the same installation, wherever that has "
                   "been moved.",
    .examples =
        (const struct sp_example[]){
            {"Preload the library by hand",
             "LD_PRELOAD=$(stepprof lib) PROFILE_STEP_RANGE=3:5 python train.py"},
            {0},
        },
    .run = print_library,
};
