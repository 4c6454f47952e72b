package com.shop;

import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that wait for ever in frames of each kind. Under -Xbatch a method is compiled by the time
 * that it has been called often enough. The argument is the path of ledger_jni.c's library.
 */
public class Ledger
{
    static final int WARM_CALLS = 30000;
    static final Semaphore warm = new Semaphore(0);
    static volatile int sink;

    static void rest()
    {
        for (;;)
            LockSupport.park();
    }

    static void post(boolean waits)
    {
        /* Both ways are taken while it warms up, so that the compiler leaves neither out. */
        if (waits)
            pause();
        sink++;
    }

    static void pause()
    {
        LockSupport.park();
    }

    static void book(boolean waits)
    {
        post(waits);
        sink++;
    }

    static class Rate
    {
        int get()
        {
            return 1;
        }
    }

    /** Loading this makes the code of convert() wrong, which took Rate.get for the only one. */
    static class OtherRate extends Rate
    {
        int get()
        {
            return 2;
        }
    }

    static void settle(boolean waits)
    {
        sink++;
        book(waits);
    }

    static void convert(Rate rate, boolean waits)
    {
        book(waits);
        sink += rate.get();
    }

    interface Step
    {
        void take(boolean waits);
    }

    static void warmAndWait(Step step)
    {
        for (int i = 0; i < WARM_CALLS; i++) {
            if (i % 2 == 0)
                LockSupport.unpark(Thread.currentThread());
            step.take(i % 2 == 0);
        }
        warm.release();
        for (;;)
            step.take(true);
    }

    static void pr\u00fcfen\ud835\udc00(int depth)
    {
        if (depth == 0)
            rest();
        pr\u00fcfen\ud835\udc00(depth - 1);
    }

    static native void viaNative();

    static native void waitInNative();

    static void calledBack()
    {
        waitInNative();
    }

    static Thread start(String name, Runnable work)
    {
        Thread thread = new Thread(work, name);
        thread.start();
        return thread;
    }

    static void awaitRest(Thread thread)
    {
        while (thread.getState() != Thread.State.WAITING)
            Thread.yield();
    }

    static void startWarm(String name, Step step)
    {
        Thread thread = start(name, () -> warmAndWait(step));
        warm.acquireUninterruptibly();
        awaitRest(thread);
    }

    public static void main(String[] arguments) throws Exception
    {
        System.load(arguments[0]);
        awaitRest(start("interpreted, with a long name", () -> pr\u00fcfen\ud835\udc00(3)));
        awaitRest(start("B\u00fccher-\u5e33\u7c3f", Ledger::rest));
        startWarm("compiled", Ledger::settle);
        Rate rate = new Rate();
        startWarm("deoptimized", waits -> convert(rate, waits));
        Class.forName("com.shop.Ledger$OtherRate").getDeclaredConstructor().newInstance();
        start("native", Ledger::viaNative);
        rest();
    }
}
