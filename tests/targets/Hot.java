/** Spends its time in compiled code, two calls deep. */
public class Hot
{
    static long hotInner(long total)
    {
        for (int i = 0; i < 1000; i++)
            total = (total * 31 + i) % 1000003;
        return total;
    }

    static long hotOuter(long total)
    {
        for (int i = 0; i < 10; i++)
            total = hotInner(total);
        return total;
    }

    public static void main(String[] arguments)
    {
        long total = 1;
        for (long round = 0; total >= 0; round++) {
            total = hotOuter(total);
            if (round == 2000)
                System.out.println("ready");
        }
    }
}
