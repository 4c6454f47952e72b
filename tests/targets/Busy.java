import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.concurrent.ThreadFactory;
import java.util.function.LongUnaryOperator;

/** Keeps one thread busy in the way that its argument names. */
public class Busy
{
    static volatile long sink;

    static void readyAt(long round, long wanted)
    {
        if (round == wanted)
            System.out.println("ready");
    }

    /* Split: for each line read, it prints the CPU time that each of three methods has had. */

    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final long[] spent = new long[3];

    static long spin(long total, int rounds)
    {
        while (rounds-- > 0)
            total = (total * 31 + rounds) % 1000003;
        return total;
    }

    static void large()
    {
        sink = spin(sink, 3000000);
    }

    static void medium()
    {
        sink = spin(sink, 1500000);
    }

    static void small()
    {
        sink = spin(sink, 500000);
    }

    static void split() throws Exception
    {
        for (long round = 0;; round++) {
            long start = threads.getCurrentThreadCpuTime();
            large();
            long first = threads.getCurrentThreadCpuTime();
            medium();
            long second = threads.getCurrentThreadCpuTime();
            small();
            spent[0] += first - start;
            spent[1] += second - first;
            spent[2] += threads.getCurrentThreadCpuTime() - second;
            readyAt(round, 3);
            if (System.in.available() > 0 && System.in.read() > 0)
                System.out.println(java.util.Arrays.toString(spent));
        }
    }

    /* Calls: so short that most of the time goes to entering and leaving frames, and to stubs. */

    interface Shape
    {
        int sides(int depth);
    }

    static final long[] from = new long[256], to = new long[256];
    static final Shape[] shapes = {depth -> first(depth), depth -> second(depth), depth -> 3};

    static int first(int depth)
    {
        return shapes[depth % 2 + 1].sides(depth) + 1;
    }

    static int second(int depth)
    {
        return third(depth) + 1;
    }

    static int third(int depth)
    {
        System.arraycopy(from, 0, to, 0, depth % 256);
        return depth;
    }

    static void calls()
    {
        for (long round = 0;; round++) {
            sink = shapes[(int)(round % 3)].sides((int)round & 0xffff);
            readyAt(round, 300000);
        }
    }

    /* Blind: nearly all time goes to a method that is inlined into a counted loop. */

    static long mix(long total, int i)
    {
        return (total * 31 + i) % 1000003;
    }

    static long loop(long total)
    {
        for (int i = 0; i < 2000; i++)
            total = mix(total, i);
        return total;
    }

    static void bystander()
    {
        sink = threads.getThreadCount();
    }

    static void blind()
    {
        for (long round = 0;; round++) {
            sink = loop(sink);
            bystander();
            readyAt(round, 20000);
        }
    }

    /*
     * Churn: classes of one shape come and go, and so take each other's addresses. One whose name
     * starts with GuestA is only ever called by laneA(), and so on.
     */

    public static class Guest0000000 implements LongUnaryOperator
    {
        public long applyAsLong(long total)
        {
            for (int i = 0; i < 200; i++)
                total = (total * 31 + i) % 1000003;
            return total;
        }
    }

    static class Loader extends ClassLoader
    {
        LongUnaryOperator load(String template, String name) throws Exception
        {
            byte[] bytes =
                template.replace("Guest0000000", name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> guest = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator)guest.getConstructor().newInstance();
        }
    }

    static void visit(LongUnaryOperator guest)
    {
        for (int i = 0; i < 3000; i++)
            sink = guest.applyAsLong(sink);
    }

    static void laneA(LongUnaryOperator guest)
    {
        visit(guest);
    }

    static void laneB(LongUnaryOperator guest)
    {
        visit(guest);
    }

    static void churn() throws Exception
    {
        InputStream file = Busy.class.getResourceAsStream("Busy$Guest0000000.class");
        byte[] bytes = new byte[file.available()];
        new DataInputStream(file).readFully(bytes);
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        Random random = new Random(1);
        for (long round = 0;; round++) {
            if (random.nextBoolean())
                laneA(new Loader().load(template, String.format("GuestA%06d", round % 7)));
            else
                laneB(new Loader().load(template, String.format("GuestB%06d", round % 7)));
            if (round % 4 == 0)
                System.gc();
            readyAt(round, 8);
            while (System.in.available() > 0 && round % 8 == 0 && System.in.read() > 0)
                System.out.println(round);
        }
    }

    /* Virtual: a thread that goes on deep in its stack after it has yielded. */

    static void descend(int depth)
    {
        if (depth > 0)
            descend(depth - 1);
        for (long round = 0;; round++) {
            if (round % 10 == 0)
                Thread.yield();
            small();
            readyAt(round, 20);
        }
    }

    static void virtual() throws Exception
    {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Object factory =
            Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        Thread thread = ((ThreadFactory)factory).newThread(() -> descend(100));
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception
    {
        switch (arguments[0]) {
        case "split":
            split();
        case "calls":
            calls();
        case "blind":
            blind();
        case "churn":
            churn();
        case "virtual":
            virtual();
        }
    }
}
