/* Whose code a Python file is, going by its path, so that a user is shown a line of their own. */
#ifndef SP_BASE_PYTHON_PATH_H
#define SP_BASE_PYTHON_PATH_H

#include <stdbool.h>

/* The line to show for a stack is that of its innermost frame with the highest owner. */
enum sp_python_owner {
    SP_OWNER_NOBODY,    /* a label, which has no file */
    SP_OWNER_PYTHON,    /* the standard library, launch scripts and generated code */
    SP_OWNER_FRAMEWORK, /* PyTorch and its like */
    SP_OWNER_PACKAGE,   /* anything else that is installed, which may be the user's project */
    SP_OWNER_USER,
};

enum sp_python_owner sp_python_owner(const char *file);

static inline bool sp_python_file_is_users(const char *file)
{
    return sp_python_owner(file) == SP_OWNER_USER;
}

#endif
