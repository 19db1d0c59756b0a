/* Each tests/unit/test_*.c is one program: it defines unit_suite(), and main.c runs it. */
#ifndef UNIT_H
#define UNIT_H

#include <check.h>

Suite *unit_suite(void);

#endif
