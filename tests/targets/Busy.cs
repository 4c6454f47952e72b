// Keeps a thread busy in the way that the argument names.
using System;
using System.IO;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;

// Spends 60, 30 and 10% of its time in three methods, and answers each line with the true shares.
static unsafe class Split
{
    static readonly long[] spent = new long[3];
    static long sink;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long *time);

    static long CpuTime()
    {
        const int threadClock = 3;
        long *time = stackalloc long[2];
        clock_gettime(threadClock, time);
        return time[0] * 1000000000 + time[1];
    }

    // So small that it keeps no frame pointer.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Leaf(long total) => total * 31 + 7;

    // Spends much of its time in its prologue and its epilogue.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Step(long a, long b, long c, long d) => Leaf(a) + a * b + c * d;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Spin(int rounds)
    {
        long total = 1;
        for (int i = 0; i < rounds; i++)
            total = Step(total, i, 3, 5);
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sixty() => sink += Spin(600000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Thirty() => sink += Spin(300000);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Ten() => sink += Spin(100000);

    static void Answer()
    {
        while (Console.ReadLine() != null)
            Console.WriteLine($"[{string.Join(", ", spent)}]");
    }

    public static void Run()
    {
        new Thread(Answer).Start();
        Action[] parts = { Sixty, Thirty, Ten };
        Console.WriteLine("ready");
        for (int i = 0;; i = (i + 1) % 3) {
            long start = CpuTime();
            parts[i]();
            spent[i] += CpuTime() - start;
        }
    }
}

// Stubs, write barriers, library code, exceptions and collections, each under a method of its own.
static class Mix
{
    interface IShape
    {
        int Sides();
    }

    class Shape<T> : IShape
    {
        public object Next;
        public int Sides() => 3;
    }

    static readonly IShape[] shapes = { new Shape<int>(), new Shape<long>(), new Shape<string>() };
    static readonly Regex pattern = new(@"(\w+)@(\w+)\.org", RegexOptions.Compiled);
    static long sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Dispatch()
    {
        for (int i = 0; i < 100000; i++)
            sink += shapes[i % 3].Sides();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocate()
    {
        var first = (Shape<int>)shapes[0];
        for (int i = 0; i < 30000; i++)
            first.Next = new Shape<int> { Next = shapes };
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sort() => sink += Enumerable.Range(0, 1000)
                                      .Select(i => $"{i * 7919 % 1000}")
                                      .OrderBy(text => text, StringComparer.Ordinal)
                                      .Last()
                                      .Length;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Match()
    {
        for (int i = 0; i < 500; i++)
            sink += pattern.Count("write to some of those people at ledger@example.org today");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw()
    {
        try {
            try {
                throw new InvalidOperationException();
            } finally {
                sink += Split.Spin(20000);
            }
        } catch (InvalidOperationException) when (Split.Spin(20000) != 0) {
            sink += Split.Spin(20000);
        }
    }

    static void Collect()
    {
        for (;; Thread.Sleep(2))
            GC.Collect(0);
    }

    public static void Run()
    {
        new Thread(Collect) { Name = "collects the garbage of the others" }.Start();
        for (int round = 0;; round++) {
            Dispatch();
            Allocate();
            Sort();
            Match();
            Throw();
            if (round == 0)
                Console.WriteLine("ready");
        }
    }
}

// Code that lives for a moment, all of one shape, so that it takes the same addresses again and
// again. The last digit of its name tells which of the Mark methods it calls.
public static class Churn
{
    static long sink;
    static int round;
    static Action<Action> anchor;

    // Now and then the code stays for long enough to be named.
    static void Work() => sink += Split.Spin(round % 20 == 1 ? 30000000 : 500000);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Mark0() => Work();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Mark1() => Work();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Mark2() => Work();

    static readonly Action[] marks = { Mark0, Mark1, Mark2 };

    public static void PluginXXXXXXX(Action mark)
    {
        mark();
        Thread.MemoryBarrier(); // no tail call
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Action<Action> Emit(string number)
    {
        var method = new DynamicMethod($"Emitted{number}", null, new[] { typeof(Action) });
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke"));
        code.Emit(OpCodes.Call, typeof(Thread).GetMethod("MemoryBarrier"));
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Action<Action>>();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void EmitAndCall(string number, Action mark) => Emit(number)(mark);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Load(string number, Action mark)
    {
        byte[] bytes = File.ReadAllBytes(typeof(Churn).Assembly.Location);
        int blank = bytes.AsSpan().IndexOf(Encoding.ASCII.GetBytes("XXXXXXX"));
        Encoding.ASCII.GetBytes(number).CopyTo(bytes, blank);
        var context = new AssemblyLoadContext(null, true);
        context.LoadFromStream(new MemoryStream(bytes))
            .GetType("Churn")
            .GetMethod($"Plugin{number}")
            .CreateDelegate<Action<Action>>()(mark);
        context.Unload();
    }

    public static void Run()
    {
        // Without this their heap would be released, and each next one be elsewhere.
        anchor = Emit("Anchor");
        anchor(Work);
        for (;; round++) {
            string number = $"{round % 1000000:D6}{round % 3}";
            EmitAndCall(number, marks[round % 3]);
            Load(number, marks[round % 3]);
            for (int i = 0; i < 3; i++) {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            if (round == 0)
                Console.WriteLine("ready");
        }
    }
}

static class Busy
{
    static void Main(string[] arguments)
    {
        if (arguments[0] == "split")
            Split.Run();
        else if (arguments[0] == "mix")
            Mix.Run();
        else if (arguments[0] == "churn")
            Churn.Run();
        else
            Thread.Sleep(500);
    }
}
