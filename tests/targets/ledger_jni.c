/* The native methods of Ledger.java. Its few calls of JNI go by number, so that it needs no JDK. */
#include <stdio.h>
#include <unistd.h>

enum {
    GET_STATIC_METHOD_ID = 113,
    CALL_STATIC_VOID_METHOD_A = 143
};

typedef void (**const *environment)(void);
typedef void *find_method(environment, void *, const char *, const char *);
typedef void call_method(environment, void *, void *, const void *);

void Java_com_shop_Ledger_viaNative(environment jni, void *class);
void Java_com_shop_Ledger_waitInNative(void);

void Java_com_shop_Ledger_viaNative(environment jni, void *class)
{
    void *method = ((find_method *)(*jni)[GET_STATIC_METHOD_ID])(jni, class, "calledBack", "()V");
    for (;;)
        ((call_method *)(*jni)[CALL_STATIC_VOID_METHOD_A])(jni, class, method, NULL);
}

void Java_com_shop_Ledger_waitInNative(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
