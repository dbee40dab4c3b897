import java.lang.management.*;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** What the common management beans say that does not depend on the VM. */
public class ManagementBeans {
    static volatile Object kept;

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    static Thread daemon(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void meet(CountDownLatch both) {
        both.countDown();
        while (both.getCount() > 0) {
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
        System.out.println(runtime.getPid() == ProcessHandle.current().pid() && runtime.getStartTime() <= System.currentTimeMillis());
        System.out.println(runtime.getInputArguments().contains("--enable-native-access=ALL-UNNAMED"));
        System.out.println(ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 100);
        System.out.println(ManagementFactory.getOperatingSystemMXBean().getAvailableProcessors());

        var options = ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
        System.out.println(options.getVMOption("ObjectAlignmentInBytes").getValue());
        try {
            options.getVMOption("NoSuchOption");
        } catch (IllegalArgumentException e) {
            System.out.println(e.getMessage());
        }
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((com.sun.management.GarbageCollectorMXBean) collector).getLastGcInfo();
        }
        ManagementFactory.getMemoryPoolMXBeans().forEach(MemoryPoolMXBean::resetPeakUsage);

        long before = collections();
        System.gc();
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        System.out.println(collections() > before && heap.getUsed() > 0 && heap.getUsed() <= heap.getCommitted());
        System.out.println(ManagementFactory.getMemoryPoolMXBeans().stream().anyMatch(pool -> pool.getType() == MemoryType.HEAP));

        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long allocated = threads.getCurrentThreadAllocatedBytes();
        for (int count = 0; count < 20_000; count++) {
            kept = new byte[984];
        }
        System.out.println((threads.getCurrentThreadAllocatedBytes() - allocated) / 1_000_000 + " MB");
        System.out.println(threads.getCurrentThreadCpuTime() > 0 && threads.findDeadlockedThreads() == null);

        Object monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch both = new CountDownLatch(2);
        Thread first = daemon("first", () -> {
            synchronized (monitor) {
                meet(both);
                lock.lock();
            }
        });
        Thread second = daemon("second", () -> {
            lock.lock();
            meet(both);
            synchronized (monitor) {
                kept = null;
            }
        });
        while (first.getState() != Thread.State.WAITING || second.getState() != Thread.State.BLOCKED) {
            Thread.sleep(5);
        }
        Arrays.stream(threads.getThreadInfo(threads.findDeadlockedThreads(), 1))
                .map(info -> info.getThreadName() + " is " + info.getThreadState() + " behind " + info.getLockOwnerName())
                .sorted()
                .forEach(System.out::println);
        System.out.println(threads.findMonitorDeadlockedThreads() == null);
        System.out.println(ManagementFactory.getPlatformMBeanServer().getAttribute(runtime.getObjectName(), "SpecName"));
    }
}
