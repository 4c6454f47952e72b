package com.shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Stages the scene that each line of its input names, and answers once its threads are in place.
 */
public class Locks
{
    interface Step
    {
        void run() throws Exception;
    }

    /** Runs a step while it holds some lock. */
    interface Guard
    {
        void around(Step step) throws Exception;
    }

    static class Ledger
    {
    }

    static class Turnstile extends AbstractQueuedSynchronizer
    {
        @Override protected boolean tryAcquire(int unused)
        {
            if (!compareAndSetState(0, 1))
                return false;
            setExclusiveOwnerThread(Thread.currentThread());
            return true;
        }
    }

    static final Step NOTHING = () -> {};
    static final Step FOREVER = () -> Thread.sleep(Long.MAX_VALUE);
    static final byte[][] ballast = new byte[1000][1000];
    static volatile Object garbage;

    static Guard monitor(Object object)
    {
        return step -> {synchronized (object){step.run();
    }
};
}

static Guard lock(Lock lock)
{
    return step ->
    {
        lock.lock();
        step.run();
        lock.unlock();
    };
}

static Thread start(String name, Step step)
{
    Thread thread = new Thread(() -> {
        try {
            step.run();
        } catch (Exception exception) {
            throw new IllegalStateException(exception);
        }
    }, name);
    thread.start();
    return thread;
}

static void awaitRest(Thread thread) throws Exception
{
    while (thread.getState() == Thread.State.RUNNABLE)
        Thread.sleep(1);
}

/** Starts a thread that does `then` while it holds `held`, and returns when it holds that. */
static Thread hold(String name, Guard held, Step then) throws Exception
{
    CountDownLatch holds = new CountDownLatch(1);
    Thread thread = start(name, () -> held.around(() -> {
        holds.countDown();
        then.run();
    }));
    holds.await();
    return thread;
}

/** NAME-1 holds `first` and wants `second`; NAME-2 holds `second` and does `last`. */
static void cross(String name, Guard first, Guard second, Step last) throws Exception
{
    CountDownLatch both = new CountDownLatch(1);
    CountDownLatch goes = new CountDownLatch(1);
    Thread one = hold(name + "-1", first, () -> {
        both.await();
        goes.countDown();
        second.around(NOTHING);
    });
    Thread two = hold(name + "-2", second, last);
    both.countDown();
    goes.await();
    awaitRest(one);
    awaitRest(two);
}

static void cross(String name, Guard first, Guard second) throws Exception
{
    cross(name, first, second, () -> first.around(NOTHING));
}

static void idle() throws Exception
{
    Object signal = new Object();
    ReentrantLock lock = new ReentrantLock();
    Condition never = lock.newCondition();
    Executors.newFixedThreadPool(1).submit(() -> {}).get();
    awaitRest(hold("idle-wait", monitor(signal), signal::wait));
    awaitRest(hold("idle-await", lock(lock), never::await));
    awaitRest(start("idle-queue", new LinkedBlockingQueue<>()::take));
    awaitRest(start("idle-latch", new CountDownLatch(1)::await));
    awaitRest(start("idle-permit", new Semaphore(0)::acquire));
    awaitRest(start("idle-park", () -> {
        for (;;)
            LockSupport.park();
    }));
    // That their locks are held does not make the first two wait for them.
    awaitRest(hold("sleeper", monitor(signal), () -> lock(lock).around(FOREVER)));
    awaitRest(start("behind-monitor", () -> monitor(signal).around(NOTHING)));
    awaitRest(start("behind-lock", lock::lock));

    ReentrantLock tried = new ReentrantLock();
    cross("timed", lock(tried), lock(new ReentrantLock()), () -> tried.tryLock(1, TimeUnit.DAYS));
}

static void deadlocks() throws Exception
{
    cross("monitors", monitor(new Ledger()), monitor(Ledger.class));
    cross("locks", lock(new ReentrantLock()), lock(new ReentrantLock(true)));

    Ledger inflated = new Ledger();
    monitor(inflated).around(() -> inflated.wait(1));
    ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    cross("mixed", lock(table.writeLock()), monitor(inflated), table.readLock()::lock);

    Turnstile turnstile = new Turnstile();
    awaitRest(hold("turnstile", step -> {
        turnstile.acquire(1);
        step.run();
    }, () -> turnstile.acquire(1)));
}

/** NAME-1 keeps a monitor while it waits, and NAME-2 signals it and then wants that monitor. */
static void retake(String name, Guard inner, Step await, Step signal) throws Exception
{
    Guard outer = monitor(new Ledger());
    awaitRest(hold(name + "-1", step -> outer.around(() -> inner.around(step)), await));
    awaitRest(hold(name + "-2", inner, () -> {
        signal.run();
        outer.around(NOTHING);
    }));
}

static void retakes() throws Exception
{
    Object signal = new Object();
    retake("notified", monitor(signal), () -> signal.wait(Integer.MAX_VALUE), signal::notify);
    Lock lock = new ReentrantReadWriteLock().writeLock();
    Condition condition = lock.newCondition();
    retake("signalled", lock(lock), () -> condition.await(1, TimeUnit.DAYS), condition::signal);
}

static void readers() throws Exception
{
    ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    awaitRest(hold("upgrader", lock(table.readLock()), table.writeLock()::lock));
}

static void abandoned() throws Exception
{
    Lock lock = new ReentrantLock();
    start("leaver", lock::lock).join();
    awaitRest(start("heir", lock::lock));
}

static void startVirtual(Runnable task) throws Exception
{
    Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
}

static void virtual() throws Exception
{
    startVirtual(LockSupport::park);
}

/** Before Java 24, a virtual thread that holds a monitor stays on its carrier. */
static void pinned() throws Exception
{
    Object ledger = new Ledger();
    Lock lock = new ReentrantLock();
    Semaphore holds = new Semaphore(0);
    hold("platform", lock(lock), () -> {
        holds.acquire();
        monitor(ledger).around(NOTHING);
    });
        startVirtual(() -> {
            synchronized (ledger) {
                holds.release();
                lock.lock();
}
});
}

/** Threads take two locks in either order, but never both at once. */
static void contend()
{
    Guard[] guards = {monitor(new Ledger()), lock(new ReentrantLock())};
    for (int i = 0; i < 8; i++) {
        int first = i;
        start("rival-" + i, () -> {
            for (int turn = first;; turn++) {
                guards[turn & 1].around(() -> {
                    garbage = new byte[100_000];
                    LockSupport.parkNanos(50_000);
                });
            }
        });
    }
}

/** A full collection slides the survivors together, so dropping an old one moves the others. */
static void collect()
{
    start("collector", () -> {
        for (int i = 0;; i++) {
            ballast[i % ballast.length] = new byte[1000];
            System.gc();
            Thread.sleep(10);
        }
    });
}

public static void main(String[] arguments) throws Exception
{
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    for (String scene; (scene = input.readLine()) != null; System.out.println("true"))
        Locks.class.getDeclaredMethod(scene).invoke(null);
    System.exit(0);
}
}
