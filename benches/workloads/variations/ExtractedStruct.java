import static java.lang.foreign.MemoryLayout.PathElement.groupElement;
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;

/** Node budget: static accessors as a binding generator writes them, over heap and native segments. JDK 22+. */
public class ExtractedStruct extends Rounds {
    static final int COUNT = 256, PASSES = 100;
    static final StructLayout POINT = MemoryLayout.structLayout(JAVA_LONG.withName("x"), JAVA_LONG.withName("y"));
    static final StructLayout RECT = MemoryLayout.structLayout(POINT.withName("low"), POINT.withName("high"), POINT.withName("speed"));
    static final OfLong X = (OfLong) POINT.select(groupElement("x")), Y = (OfLong) POINT.select(groupElement("y"));

    static long x(MemorySegment point) { return point.get(X, 0); }
    static long y(MemorySegment point) { return point.getAtIndex(Y, 1); }
    static void x(MemorySegment point, long v) { point.set(X, 0, v); }
    static void y(MemorySegment point, long v) { point.setAtIndex(Y, 1, v); }
    static MemorySegment low(MemorySegment rect) { return rect.asSlice(0, POINT); }
    static MemorySegment high(MemorySegment rect) { return rect.asSlice(16, POINT); }
    static MemorySegment speed(MemorySegment rect) { return rect.asSlice(32); }
    static MemorySegment at(MemorySegment all, long index) { return all.asSlice(RECT.byteSize() * index, RECT.byteSize()); }

    final MemorySegment shared = Arena.ofShared().allocate(RECT, COUNT), heap = MemorySegment.ofArray(new long[COUNT * 6]);

    static long move(MemorySegment from, MemorySegment to, int t) {
        x(speed(to), x(speed(from)) + t);
        y(speed(to), y(speed(from)) ^ t);
        x(low(to), x(low(from)) + x(speed(to)));
        y(low(to), y(low(from)) + y(speed(to)));
        x(high(to), x(low(to)) + (x(high(from)) >> 1));
        y(high(to), y(low(to)) + (y(high(from)) >> 1));
        return (x(high(to)) - x(low(to))) ^ (y(high(to)) - y(low(to)));
    }

    long natural() {
        shared.fill((byte) 0);
        long sum = 0;
        for (int t = 0; t < PASSES; t++) {
            for (int i = 0; i < COUNT; i++) sum += move(at(shared, i), at(heap, i), t + i);
            for (int i = 0; i < COUNT; i++) sum += move(at(heap, i), at(shared, i), t);
        }
        return sum;
    }

    public static void main(String[] args) {
        new ExtractedStruct().run(args);
    }
}
