/* Each call returns an oclw_status. */
typedef struct {
    int (*start)(void);
    int (*run)(const char *source, int *value);
    int (*stop)(void);
} plugin_calls;

extern const plugin_calls plugin;
