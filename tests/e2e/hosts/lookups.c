/*
 * lookups none|local|global NAME...: loads the driver that way, then looks each name up with every
 * kind of handle, from the program and from a plugin.
 */
#include "look_up.h"

int main(int count, char **arguments)
{
    REQUIRE(count > 2);
    void *plugin = dlopen("libplugin.so", RTLD_NOW | RTLD_LOCAL);
    REQUIRE(plugin);
    void (*look_up_in_plugin)(void *, const char *) = dlsym(plugin, "look_up_in_plugin");
    const char *last = same(arguments[1], "none") ? "libc.so.6" : "libcuda.so.1";
    const struct {
        const char *kind;
        void *handle;
    } handles[] = {
        {"default", RTLD_DEFAULT},
        {"next", RTLD_NEXT},
        {"program", dlopen(NULL, RTLD_NOW)},
        {"plugin", plugin},
        {"library", dlopen(last, RTLD_NOW | (same(arguments[1], "global") ? RTLD_GLOBAL : 0))},
    };
    REQUIRE(handles[COUNT(handles) - 1].handle);
    for (int name = 2; name < count; name++) {
        for (size_t i = 0; i < COUNT(handles); i++) {
            printf("program\t%s\t", handles[i].kind);
            look_up(handles[i].handle, arguments[name]);
            printf("plugin\t%s\t", handles[i].kind);
            look_up_in_plugin(handles[i].handle, arguments[name]);
        }
    }
    return 0;
}
