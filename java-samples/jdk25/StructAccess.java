import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Node budget: many fluent struct accessors in one method, each a deep foreign-memory call tree. JDK 22+. */
public class StructAccess {
    static final int COUNT = 256, FIELDS = 12, SIZE = FIELDS * 4, PASSES = 200, ROUNDS = 40;

    record Vec(MemorySegment at) {
        int x() { return at.get(JAVA_INT, 0); }
        int y() { return at.get(JAVA_INT, 4); }
        int z() { return at.get(JAVA_INT, 8); }
        Vec x(int v) { at.set(JAVA_INT, 0, v); return this; }
        Vec y(int v) { at.set(JAVA_INT, 4, v); return this; }
        Vec z(int v) { at.set(JAVA_INT, 8, v); return this; }
    }

    record Body(MemorySegment at) {
        Vec position() { return new Vec(at.asSlice(0, 12)); }
        Vec velocity() { return new Vec(at.asSlice(12, 12)); }
        Vec force() { return new Vec(at.asSlice(24, 12)); }
        Vec spin() { return new Vec(at.asSlice(36, 12)); }
    }

    final MemorySegment bodies = Arena.global().allocate((long) COUNT * SIZE, 4);

    static int step(Body b, int t) {
        b.force().x(t - b.position().x()).y(t - b.position().y()).z(3 - b.position().z());
        b.velocity().x(b.velocity().x() + b.force().x()).y(b.velocity().y() + b.force().y())
                .z(b.velocity().z() + b.force().z());
        b.position().x(b.position().x() + (b.velocity().x() >> 2)).y(b.position().y() + (b.velocity().y() >> 3))
                .z(b.position().z() + (b.velocity().z() >> 4));
        b.spin().x(b.spin().x() ^ b.velocity().y()).y(b.spin().y() ^ b.velocity().z())
                .z(b.spin().z() ^ b.velocity().x());
        return b.spin().x() + b.spin().y() + b.spin().z();
    }

    long round() {
        bodies.fill((byte) 0);
        long sum = 0;
        for (int t = 0; t < PASSES; t++) {
            for (int i = 0; i < COUNT; i++) {
                sum += step(new Body(bodies.asSlice((long) i * SIZE, SIZE)), t + i);
            }
        }
        return sum;
    }

    public static void main(String[] args) {
        StructAccess work = new StructAccess();
        long checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            checksum = work.round();
        }
        System.out.println(checksum);
    }
}
