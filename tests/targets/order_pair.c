/* A library that calls back into whatever language called it. */
int order_pair(int (*compare)(const void *, const void *))
{
    int pair[] = {2, 1};
    return compare(&pair[0], &pair[1]) > 0 ? pair[1] : pair[0];
}
