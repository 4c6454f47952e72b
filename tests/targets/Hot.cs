// Spends its time in compiled code, two calls deep.
using System.Runtime.CompilerServices;

static class Hot
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long hotInner(long total)
    {
        for (int i = 0; i < 1000; i++)
            total = (total * 31 + i) % 1000003;
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long hotOuter(long total)
    {
        for (int i = 0; i < 10; i++)
            total = hotInner(total);
        return total;
    }

    static void Main()
    {
        long total = 1;
        for (long round = 0; total >= 0; round++) {
            total = hotOuter(total);
            if (round == 2000)
                System.Console.WriteLine("ready");
        }
    }
}
