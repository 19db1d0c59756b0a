/* The plugin's dependency, with names that start as the driver's do. */
int cudnnCreate(void)
{
    return 1;
}

int curl_easy_init(void)
{
    return 2;
}
