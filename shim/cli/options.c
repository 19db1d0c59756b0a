#include "cli/options.h"

#include "cli/command.h"
#include "cli/words.h"
#include "settings/settings.h"

#include <ctype.h>

/* MAX_MB gives max-mb. */
static const char *flag_name(const char *setting)
{
    struct sp_text name = {0};
    for (; *setting; setting++)
        sp_text_format(&name, "%c", *setting == '_' ? '-' : tolower((unsigned char)*setting));
    return sp_keep(&name);
}

static const char *setting_choices(enum sp_setting setting)
{
    if (setting == SP_SETTING_MARKER) {
        struct sp_text forms = {0};
        sp_text_marker_forms(&forms);
        return sp_keep(&forms);
    }
    sp_words choices = {0};
    for (size_t tool = 0; setting == SP_SETTING_TOOL && tool < SP_TOOL_COUNT; tool++)
        sp_words_add(&choices, sp_tool_rows[tool].name);
    for (int what = 0; setting == SP_SETTING_COLLECT && what < SP_COLLECT_COUNT; what++) {
        char sign = sp_is_omitted(sp_omitted_by_default, (enum sp_collectable)what) ? '+' : '-';
        sp_words_add(&choices,
                     sp_format("%c%s", sign, sp_collectable_name((enum sp_collectable)what)));
    }
    return choices.count ? sp_join(&choices, "|") : NULL;
}

static struct sp_option setting_option(enum sp_setting setting)
{
    const struct sp_setting_row *row = sp_setting_row(setting);
    struct sp_option option = {
        .name = flag_name(row->name),
        .summary = row->summary,
        .variable = sp_format(SP_SETTING_PREFIX "%s", row->name),
    };
    if (strcmp(row->argument, "0|1") == 0)
        return option;
    bool lists_choices = strchr(row->argument, '|');
    option.argument = lists_choices ? row->name : row->argument;
    option.choices = lists_choices ? row->argument : setting_choices(setting);
    option.fallback = row->fallback;
    option.example = sp_format("For example, %s %s.", row->example, row->meaning);
    return option;
}

static void add(sp_options *options, struct sp_option option)
{
    if (option.list_choices)
        option.choices = option.list_choices();
    if (!SP_VEC_PUSH(options, option))
        sp_out_of_memory();
}

sp_options sp_options_of(const struct sp_command *command)
{
    sp_options options = {0};
    for (const struct sp_option *own = command->options; own && own->name; own++)
        add(&options, *own);
    for (int setting = 0; command->takes_settings && setting < SP_SETTING_COUNT; setting++)
        add(&options, setting_option((enum sp_setting)setting));
    return options;
}

const char *sp_option_value(const sp_options *options, const char *name)
{
    SP_VEC_EACH (option, options) {
        if (strcmp(option->name, name) == 0)
            return option->value ? option->value : option->fallback;
    }
    return NULL;
}

bool sp_option_takes_folder(const struct sp_option *option)
{
    return option->argument && strcmp(option->argument, "FOLDER") == 0;
}

bool sp_option_takes_path(const struct sp_option *option)
{
    return option->argument && sp_is_choice("FOLDER|PATH|FILE", option->argument);
}

const char *sp_option_usage(const struct sp_option *option)
{
    const char *start = option->letter ? sp_format("-%c, ", option->letter) : "";
    return option->argument ? sp_format("%s--%s %s", start, option->name, option->argument)
                            : sp_format("%s--%s", start, option->name);
}

const char *sp_option_description(const struct sp_option *option)
{
    struct sp_text text = {0};
    sp_text_add(&text, option->summary);
    if (option->choices)
        sp_text_format(&text, ": %s", sp_listed(option->choices, "or"));
    if (option->fallback)
        sp_text_format(&text, " (default: %s)", option->fallback);
    return sp_keep(&text);
}
