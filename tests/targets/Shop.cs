// Threads that block in all kinds of .NET code, each after taking its own StackTrace. Prints those
// as JSON, by the threads' names. The arguments are the paths of the library built from pinvoke.c
// and of this assembly.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.RegularExpressions;
using System.Threading;

namespace Shop;

struct Coin {
    public long Value { get; set; }
}

public static class Ledger
{
    public static void Settle(Action next)
    {
        Entry<string>.Überweisung.Post(new Coin(), next);
        Thread.MemoryBarrier(); // no tail call
    }

    static class Entry<T>
    {
        public static class Überweisung
        {
            public static void Post<U>(U amount, Action next) => next();
        }
    }
}

static unsafe class Program
{
    static readonly ConcurrentQueue<string> traces = new();
    static readonly SemaphoreSlim parked = new(0);
    static int[] nothing = null;

    static string NameOf(MethodBase method)
    {
        Type type = method.DeclaringType;
        if (type != null && type.IsGenericType)
            type = type.GetGenericTypeDefinition();
        return type == null ? method.Name : $"{type.FullName.Replace('+', '.')}.{method.Name}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Park()
    {
        var names =
            new StackTrace().GetFrames().Select(frame => $"\"{NameOf(frame.GetMethod())}\"");
        string name = Thread.CurrentThread.Name;
        traces.Enqueue($"\"{name}\": [{string.Join(", ", names)}]");
        parked.Release();
        if (name == "sleeping")
            Thread.Sleep(Timeout.Infinite);
        object gate = new();
        lock (gate) Monitor.Wait(gate);
    }

    static int Compare<T>(T first, T second)
    {
        Park();
        return 0;
    }

    // The first is compiled ahead of time. The second is the library's too, but made for us.
    static void SortStrings() => new List<string> { "b", "a" }.Sort(Compare);
    static void SortCoins() => new List<Coin> { new(), new() }.Sort(Compare);

    static void Replace() => Regex.Replace("a", "a", match => Compare(1, 2).ToString());

    // Loops for long enough to be replaced while it is on the stack.
    static void Loop()
    {
        long total = 0;
        for (int i = 0; i < 1000000; i++) {
            total += i % 7;
            if (i == 900000 && total > 0)
                Park();
        }
    }

    static void Allocate(int size)
    {
        byte *bytes = stackalloc byte[size];
        bytes[0] = 1;
        Park();
    }

    static void Finally()
    {
        try {
            GC.KeepAlive(traces);
        } finally {
            Park();
        }
    }

    static void Fault() => nothing[0] = 1;

    static void Catch()
    {
        try {
            Fault();
        } catch (NullReferenceException) {
            Park();
        }
    }

    static void Emit()
    {
        var method = new DynamicMethod("Emitted", null, new[] { typeof(Action) });
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke"));
        code.Emit(OpCodes.Call, typeof(Thread).GetMethod("MemoryBarrier"));
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Action<Action>>()(Park);
    }

    static void LoadBytes(string path)
    {
        using var file = File.OpenRead(path);
        new AssemblyLoadContext(null, true)
            .LoadFromStream(file)
            .GetType("Shop.Ledger")
            .GetMethod("Settle")
            .CreateDelegate<Action<Action>>()(Park);
    }

    [DllImport("pinvoke")]
    static extern int native_outer(Action callback);

    [DllImport("pinvoke")]
    static extern int native_inner(delegate *unmanaged<void> callback);

    [UnmanagedCallersOnly]
    static void CalledDirectly() => Park();
    static void CalledByDelegate() => native_inner(&CalledDirectly);
    static void CallNative() => native_outer(CalledByDelegate);

    static void Start(string name, ThreadStart work)
    {
        new Thread(work) { Name = name }.Start();
        parked.Wait();
    }

    static void Main(string[] arguments)
    {
        NativeLibrary.SetDllImportResolver(typeof(Program).Assembly,
                                           (_, _, _) => NativeLibrary.Load(arguments[0]));
        Start("Zahlungsläufe des Tages 日本 🧾", () => Ledger.Settle(Park));
        Start("sleeping", Park);
        Start("strings", SortStrings);
        Start("coins", SortCoins);
        Start("regex", Replace);
        Start("loop", Loop);
        Start("stackalloc", () => Allocate(5000));
        Start("finally", Finally);
        Start("catch", Catch);
        Start("emitted", Emit);
        Start("bytes", () => LoadBytes(arguments[1]));
        Start("native", CallNative);
        ThreadPool.QueueUserWorkItem(
            _ =>
            {
                Thread.CurrentThread.Name = "a thread of the pool";
                Park();
            });
        parked.Wait();
        using var output = new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true };
        output.WriteLine($"ready {{{string.Join(", ", traces)}}}");
        Console.OpenStandardInput().ReadByte();
    }
}
