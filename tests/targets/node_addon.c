/* An addon for node whose one function, relay(callback), calls back through two C functions. */
#include <node_api.h>

static volatile int calls; /* counted after each call, so that none is a tail call */

__attribute__((noinline)) static napi_value addon_inner(napi_env env, napi_value callback)
{
    napi_value global, result = NULL;
    napi_get_global(env, &global);
    napi_call_function(env, global, callback, 0, NULL, &result);
    calls++;
    return result;
}

static napi_value addon_relay(napi_env env, napi_callback_info info)
{
    size_t count = 1;
    napi_value callback;
    napi_get_cb_info(env, info, &count, &callback, NULL, NULL);
    napi_value result = addon_inner(env, callback);
    calls++;
    return result;
}

NAPI_MODULE_INIT()
{
    napi_value relay;
    napi_create_function(env, "relay", NAPI_AUTO_LENGTH, addon_relay, NULL, &relay);
    napi_set_named_property(env, exports, "relay", relay);
    return exports;
}
