#include "json.h"

#include <ctype.h>
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 32,
};

static bool parse_value(char **cursor, struct json *value, int depth);

static struct json *new_value(void)
{
    struct json *value = calloc(1, sizeof *value);
    if (!value)
        err(EXIT_FAILURE, "reading JSON");
    value->number = NAN;
    return value;
}

/* Skips white space, then `token` if it comes next. */
static bool accept(char **cursor, const char *token)
{
    *cursor += strspn(*cursor, " \t\r\n");
    if (strncmp(*cursor, token, strlen(token)) != 0)
        return false;
    *cursor += strlen(token);
    return true;
}

static bool parse_rest_of_string(char **cursor, const char **string)
{
    char *end = *cursor;
    for (; *end != '"'; end++) {
        if (*end == '\\')
            end++;
        if ((unsigned char)*end < ' ')
            return false;
    }
    *end = '\0';
    *string = *cursor;
    *cursor = end + 1;
    return true;
}

static bool parse_key(char **cursor, struct json *member)
{
    return accept(cursor, "\"") && parse_rest_of_string(cursor, &member->key) &&
           accept(cursor, ":");
}

static bool parse_children(char **cursor, struct json *parent, bool keyed, int depth)
{
    const char *closer = keyed ? "}" : "]";
    struct json **link = &parent->first;

    if (accept(cursor, closer))
        return true;
    do {
        struct json *child = *link = new_value();
        link = &child->next;
        if ((keyed && !parse_key(cursor, child)) || !parse_value(cursor, child, depth + 1))
            return false;
    } while (accept(cursor, ","));
    return accept(cursor, closer);
}

static bool parse_value(char **cursor, struct json *value, int depth)
{
    if (depth > MAX_DEPTH)
        return false;
    if (accept(cursor, "{"))
        return parse_children(cursor, value, true, depth);
    if (accept(cursor, "["))
        return parse_children(cursor, value, false, depth);
    if (accept(cursor, "\""))
        return parse_rest_of_string(cursor, &value->string);

    if (accept(cursor, "true"))
        value->number = 1;
    else if (accept(cursor, "false"))
        value->number = 0;
    else if (isdigit((unsigned char)(*cursor)[**cursor == '-']))
        value->number = strtod(*cursor, cursor);
    else
        return accept(cursor, "null");
    return true;
}

struct json *json_parse(char *text)
{
    struct json *root = new_value();
    if (parse_value(&text, root, 0) && text[strspn(text, " \t\r\n")] == '\0')
        return root;
    json_free(root);
    return NULL;
}

struct json *json_parse_lines(char *text)
{
    struct json *lines = new_value();
    struct json **link = &lines->first;

    for (char *end; (end = strchr(text, '\n')); text = end + 1) {
        *end = '\0';
        *link = json_parse(text);
        if (!*link) {
            json_free(lines);
            return NULL;
        }
        link = &(*link)->next;
    }
    return lines;
}

void json_free(struct json *value)
{
    while (value) {
        struct json *next = value->next;
        json_free(value->first);
        free(value);
        value = next;
    }
}

const struct json *json_first(const struct json *parent)
{
    return parent ? parent->first : NULL;
}

const struct json *json_member(const struct json *object, const char *key)
{
    for (const struct json *member = json_first(object); member; member = member->next)
        if (member->key && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

double json_number(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);
    return member ? member->number : NAN;
}

const char *json_string(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);
    return member && member->string ? member->string : "";
}

bool json_string_is(const struct json *object, const char *key, const char *expected)
{
    return strcmp(json_string(object, key), expected) == 0;
}
