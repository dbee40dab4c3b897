import java.io.File;
import javax.tools.ToolProvider;

/**
 * Compiles programs one by one, with one warm compiler. It takes the directory of the sources that they share, and then
 * pairs of a source file and a directory for its classes.
 */
public class CompileEach {
    public static void main(String[] args) {
        for (int i = 1; i < args.length; i += 2) {
            new File(args[i + 1]).mkdirs();
            String[] options = {"-nowarn", "-encoding", "UTF-8", "-sourcepath", args[0], "-d", args[i + 1], args[i]};
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options) != 0) {
                System.exit(1);
            }
        }
    }
}
