/* Turning a kernel's symbol into something that a person reads or types. */
#ifndef SP_BASE_KERNEL_NAME_H
#define SP_BASE_KERNEL_NAME_H

#include "base/text.h"

/* Finds the C++ runtime's demangler. It takes the loader's lock, so never call it in a launch. */
void sp_demangler_load(void);
/* Whether `name` is mangled, and there is no demangler. */
bool sp_demangler_is_missed(const char *name);

/* The caller frees the result. NULL if `name` is not mangled or cannot be demangled here. */
char *sp_demangle(const char *name);

/* Adds `demangled` without return type, ABI tags, template arguments or parameters: "at::fill". */
void sp_text_function_name(struct sp_text *text, const char *demangled);

/* Whether `glob` matches the symbol, its demangled form, or its function name, qualified or not. */
bool sp_kernel_name_matches(const char *glob, const char *name);

#endif
