/* A program with Python inside, from a shared library. It takes Python's own arguments. */
int Py_BytesMain(int count, char **words);

__attribute__((noinline)) int host_scripts(int count, char **words)
{
    return Py_BytesMain(count, words) + 1;
}

/* A reference to a variable of the library makes the linker move that into the program. */
extern char PyCode_Type[];

int main(int count, char **words)
{
    return host_scripts(count, words) + PyCode_Type[0];
}
