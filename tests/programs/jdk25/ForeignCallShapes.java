import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.concurrent.atomic.AtomicLong;

import static java.lang.foreign.ValueLayout.*;

/** Each way that a value can travel between Java and C. */
public class ForeignCallShapes {
    static final Linker LINKER = Linker.nativeLinker();
    static final StructLayout MIXED = MemoryLayout.structLayout(JAVA_LONG, JAVA_DOUBLE);
    static final AtomicLong SEEN = new AtomicLong();

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().find(name).orElseThrow(), type, options);
    }

    static MemorySegment upcall(String name, FunctionDescriptor type, Arena arena) throws Exception {
        return LINKER.upcallStub(MethodHandles.lookup().findStatic(ForeignCallShapes.class, name, type.toMethodType()), type, arena);
    }

    static double spilled(int a, long b, byte c, short d, int e, long f, int g, float h, boolean i, long j) {
        System.gc();
        return a + b + c + d + e + f + g + h + (i ? 100 : 0) + j;
    }

    static MemorySegment swapped(MemorySegment pair) {
        MemorySegment result = Arena.ofAuto().allocate(MIXED);
        result.set(JAVA_LONG, 0, (long) pair.get(JAVA_DOUBLE, 8));
        result.set(JAVA_DOUBLE, 8, pair.get(JAVA_LONG, 0));
        return result;
    }

    static MemorySegment onOtherThread(MemorySegment argument) {
        SEEN.set(argument.address());
        return MemorySegment.NULL;
    }

    public static void main(String[] arguments) throws Throwable {
        try (Arena arena = Arena.ofShared()) {
            var division = FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG, JAVA_LONG);
            MemorySegment quotient = (MemorySegment) libc("ldiv", division).invoke(arena, 47L, 5L);
            System.out.println(quotient.get(JAVA_LONG, 0) + " remainder " + quotient.get(JAVA_LONG, 8));

            MemorySegment text = arena.allocate(100);
            var printing = FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_INT, JAVA_DOUBLE, JAVA_LONG, JAVA_INT, JAVA_INT);
            libc("snprintf", printing, Linker.Option.firstVariadicArg(3)).invoke(text, 100L, arena.allocateFrom("%d %.1f %ld %d %d"), 1, 2.5, 3L, -4, 5);
            System.out.println(text.getString(0));

            MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
            Object closed = libc("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno")).invoke(state, -1);
            System.out.println(closed + " errno " + state.get(JAVA_INT, 0));

            var length = libc("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS), Linker.Option.critical(true));
            System.out.println(length.invoke(MemorySegment.ofArray("on the heap\0".getBytes()).asSlice(3)));

            var many = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_INT, JAVA_LONG, JAVA_BYTE, JAVA_SHORT, JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_FLOAT, JAVA_BOOLEAN, JAVA_LONG);
            System.out.println(LINKER.downcallHandle(upcall("spilled", many, arena), many).invoke(1, 2L, (byte) -3, (short) -4, 5, 6L, -7, 0.5f, true, 1L << 40));

            var swap = FunctionDescriptor.of(MIXED, MIXED);
            MemorySegment pair = arena.allocate(MIXED);
            pair.set(JAVA_LONG, 0, 3);
            pair.set(JAVA_DOUBLE, 8, 8.0);
            pair = (MemorySegment) LINKER.downcallHandle(upcall("swapped", swap, arena), swap).invoke(arena, pair);
            System.out.println(pair.get(JAVA_LONG, 0) + " " + pair.get(JAVA_DOUBLE, 8));

            MemorySegment thread = arena.allocate(JAVA_LONG);
            MemorySegment body = upcall("onOtherThread", FunctionDescriptor.of(ADDRESS, ADDRESS), arena);
            libc("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_LONG)).invoke(thread, 0L, body, 42L);
            libc("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG)).invoke(thread.get(JAVA_LONG, 0), 0L);
            System.gc();
            System.out.println(SEEN.get());
        }
    }
}
