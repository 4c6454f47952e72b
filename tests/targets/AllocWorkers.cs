// Three workers that allocate different amounts for each line read, and then print what the
// runtime says they have allocated.
using System;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

class Worker
{
    const int LargeArrayLength = 1000000;

    // Unlike the runtime's own waits, a read from a pipe allocates nothing.
    [DllImport("libc")]
    static extern int pipe(int[] ends);
    [DllImport("libc")]
    static extern nint read(int fd, ref int value, nint size);
    [DllImport("libc")]
    static extern nint write(int fd, ref int value, nint size);

    static volatile object sink;
    readonly int[] requests = new int[2], replies = new int[2];
    readonly int share;
    long total, large;

    Worker(int share)
    {
        this.share = share;
        pipe(requests);
        pipe(replies);
        new Thread(Run) { Name = $"worker-{share}", IsBackground = true }.Start();
    }

    void Run()
    {
        for (int amount = 0; read(requests[0], ref amount, 4) == 4;) {
            for (long i = 0; i < (long)amount * share; i++) {
                if (i % 20000 != 0) {
                    sink = new byte[100 * share];
                    continue;
                }
                long before = GC.GetAllocatedBytesForCurrentThread();
                sink = new byte[LargeArrayLength];
                large += GC.GetAllocatedBytesForCurrentThread() - before;
            }
            total = GC.GetAllocatedBytesForCurrentThread();
            write(replies[1], ref amount, 4);
        }
    }

    string Answer()
    {
        int amount = 0;
        read(replies[0], ref amount, 4);
        return $"\"worker-{share}\": {{\"total_bytes\": {total}, \"uoh_bytes\": {large}}}";
    }

    static void Main()
    {
        Worker[] workers = { new(1), new(2), new(3) };
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;) {
            int amount = int.Parse(line);
            foreach (Worker worker in workers)
                write(worker.requests[1], ref amount, 4);
            Console.WriteLine("{" + string.Join(", ", workers.Select(w => w.Answer())) + "}");
        }
    }
}
