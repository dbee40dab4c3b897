import java.io.File;
import javax.tools.ToolProvider;

/** Takes pairs of a source file and a directory, and compiles each on its own, with one warm compiler. */
public class CompileEach {
    public static void main(String[] args) {
        for (int i = 0; i < args.length; i += 2) {
            new File(args[i + 1]).mkdirs();
            String[] options = {"-nowarn", "-encoding", "UTF-8", "-d", args[i + 1], args[i]};
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options) != 0) {
                System.exit(1);
            }
        }
    }
}
