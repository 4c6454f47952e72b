/* An addon for node whose one function, relay(callback), calls back through two C functions. */
#include "target.h"

/* Node-API's binary interface never changes, so these save us from needing node's headers. */
typedef struct env *napi_env;
typedef struct value *napi_value;
typedef struct call *napi_callback_info;
int napi_get_global(napi_env env, napi_value *global);
int napi_call_function(napi_env env, napi_value receiver, napi_value function, size_t count,
                       const napi_value *arguments, napi_value *result);
int napi_get_cb_info(napi_env env, napi_callback_info info, size_t *count, napi_value *arguments,
                     napi_value *receiver, void **data);
int napi_create_function(napi_env env, const char *name, size_t length,
                         napi_value (*function)(napi_env, napi_callback_info), void *data,
                         napi_value *result);
int napi_set_named_property(napi_env env, napi_value object, const char *name, napi_value value);
napi_value napi_register_module_v1(napi_env env, napi_value exports);

NOINLINE static napi_value addon_inner(napi_env env, napi_value callback)
{
    napi_value global, result = NULL;
    napi_get_global(env, &global);
    napi_call_function(env, global, callback, 0, NULL, &result);
    KEEP_FRAME();
    return result;
}

static napi_value addon_relay(napi_env env, napi_callback_info info)
{
    size_t count = 1;
    napi_value callback;
    napi_get_cb_info(env, info, &count, &callback, NULL, NULL);
    napi_value result = addon_inner(env, callback);
    KEEP_FRAME();
    return result;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
    napi_value relay;
    napi_create_function(env, "relay", sizeof("relay") - 1, addon_relay, NULL, &relay);
    napi_set_named_property(env, exports, "relay", relay);
    return exports;
}
