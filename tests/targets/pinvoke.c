/* Native frames between those of Shop.cs. Their results prevent tail calls. */
int native_outer(void (*callback)(void));
int native_inner(void (*callback)(void));

int native_outer(void (*callback)(void))
{
    callback();
    return 1;
}

int native_inner(void (*callback)(void))
{
    callback();
    return 2;
}
