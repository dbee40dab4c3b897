import static java.lang.foreign.MemoryLayout.PathElement.groupElement;
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.VarHandle;

/** Node budget: a struct of mixed fields in a confined arena, reached through layout var handles. JDK 22+. */
public class LayoutHandles extends Rounds {
    static final int COUNT = 512, PASSES = 100;
    static final StructLayout PARTICLE = MemoryLayout.structLayout(JAVA_DOUBLE.withName("x"), JAVA_DOUBLE.withName("v"),
            JAVA_LONG.withName("hits"), JAVA_FLOAT.withName("mass"), JAVA_SHORT.withName("kind"), JAVA_BYTE.withName("flags"),
            MemoryLayout.paddingLayout(1));
    static final VarHandle X = field("x"), V = field("v"), HITS = field("hits"), MASS = field("mass"), KIND = field("kind"),
            FLAGS = field("flags");

    static VarHandle field(String name) { return PARTICLE.arrayElementVarHandle(groupElement(name)); }

    static final class Particle {
        final MemorySegment all;
        final long index;

        Particle(MemorySegment all, long index) { this.all = all; this.index = index; }

        double x() { return (double) X.get(all, 0L, index); }
        double v() { return (double) V.get(all, 0L, index); }
        long hits() { return (long) HITS.get(all, 0L, index); }
        float mass() { return (float) MASS.get(all, 0L, index); }
        short kind() { return (short) KIND.get(all, 0L, index); }
        byte flags() { return (byte) FLAGS.get(all, 0L, index); }
        Particle x(double v) { X.set(all, 0L, index, v); return this; }
        Particle v(double v) { V.set(all, 0L, index, v); return this; }
        Particle hits(long v) { HITS.set(all, 0L, index, v); return this; }
        Particle mass(float v) { MASS.set(all, 0L, index, v); return this; }
        Particle kind(int v) { KIND.set(all, 0L, index, (short) v); return this; }
        Particle flags(int v) { FLAGS.set(all, 0L, index, (byte) v); return this; }
    }

    static long step(Particle p, Particle q, int t) {
        p.mass(t & 15).kind(p.kind() + q.kind() + 1).flags(p.flags() ^ t);
        p.v(p.v() * 0.5 + (q.x() - p.x()) * 0.125 + p.mass()).x(p.x() + p.v() * 0.25);
        q.v(q.v() * 0.5 - p.v() * 0.125).x(q.x() + q.v() * 0.25).flags(q.flags() + p.flags());
        p.hits(p.hits() + q.hits() % 8 + p.kind() + q.flags());
        return p.hits() + (long) p.x() + q.kind();
    }

    long natural() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment all = arena.allocate(PARTICLE, COUNT);
            long sum = 0;
            for (int t = 0; t < PASSES; t++) {
                for (int i = 0; i < COUNT; i++) {
                    sum += step(new Particle(all, i), new Particle(all, i * 7 & COUNT - 1), t);
                }
            }
            return sum;
        }
    }

    public static void main(String[] args) {
        new LayoutHandles().run(args);
    }
}
