/** Floating-point objects in an n-body simulation, and the functions of Math. */
public class Orbits extends Rounds {
    static final class Body {
        double x, y, z, vx, vy, vz, mass;
    }

    long natural() {
        Body[] bodies = new Body[24];
        for (int index = 0; index < bodies.length; index++) {
            Body body = bodies[index] = new Body();
            body.x = index;
            body.y = index * index % 7;
            body.z = index % 3;
            body.mass = 1 + index % 5;
        }
        for (int step = 0; step < 2000; step++) {
            for (int i = 0; i < bodies.length; i++) {
                Body a = bodies[i];
                for (int j = i + 1; j < bodies.length; j++) {
                    Body b = bodies[j];
                    double dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z;
                    double squared = dx * dx + dy * dy + dz * dz + 0.01, pull = 0.001 / (squared * Math.sqrt(squared));
                    a.vx -= dx * b.mass * pull;
                    a.vy -= dy * b.mass * pull;
                    a.vz -= dz * b.mass * pull;
                    b.vx += dx * a.mass * pull;
                    b.vy += dy * a.mass * pull;
                    b.vz += dz * a.mass * pull;
                }
            }
            for (Body body : bodies) {
                body.x += 0.001 * body.vx;
                body.y += 0.001 * body.vy;
                body.z += 0.001 * body.vz;
            }
        }
        double signal = 0;
        for (int tick = 1; tick <= 50_000; tick++) {
            signal += Math.sin(tick * 0.01) * Math.exp(-tick * 1e-5) + Math.log(tick) / Math.pow(tick, 0.3);
        }
        return Math.round(bodies[0].x * 1e9) + Math.round(signal * 1e3);
    }

    public static void main(String[] args) {
        new Orbits().run(args);
    }
}
