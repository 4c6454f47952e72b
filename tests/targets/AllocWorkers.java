import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.StringJoiner;
import java.util.concurrent.Semaphore;

/**
 * Three workers that allocate different amounts for each line read. Once all are parked again, the
 * main thread prints what the JVM says they have allocated.
 */
public class AllocWorkers
{
    static final Semaphore done = new Semaphore(0);
    static volatile Object sink;

    static class Worker extends Thread
    {
        final int share;
        final Semaphore rounds = new Semaphore(0);
        volatile int amount;

        Worker(int share)
        {
            super("worker-" + share);
            this.share = share;
            setDaemon(true);
        }

        public void run()
        {
            for (;;) {
                rounds.acquireUninterruptibly();
                for (long i = 0; i < (long)amount * share; i++)
                    sink = new byte[i % 20000 == 0 ? 2000000 : 100 * share];
                done.release();
            }
        }

        void awaitParked()
        {
            while (getState() != State.WAITING)
                Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception
    {
        ThreadMXBean threads = (ThreadMXBean)ManagementFactory.getThreadMXBean();
        Worker[] workers = {new Worker(1), new Worker(2), new Worker(3)};
        for (Worker worker : workers)
            worker.start();
        System.out.println("ready");

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            for (Worker worker : workers) {
                worker.amount = Integer.parseInt(line);
                worker.rounds.release();
            }
            done.acquire(workers.length);
            StringJoiner answer = new StringJoiner(", ", "{", "}");
            for (Worker worker : workers) {
                worker.awaitParked();
                long bytes = threads.getThreadAllocatedBytes(worker.getId());
                answer.add("\"" + worker.getName() + "\": {\"total_bytes\": " + bytes + "}");
            }
            System.out.println(answer);
        }
    }
}
