import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import javax.tools.ToolProvider;

/** Compiles each file named on standard input, and answers with javac's exit code. One warm javac serves every test. */
public class CompileServer {
    public static void main(String[] args) {
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines()
                .forEach(file -> System.out.println(ToolProvider.getSystemJavaCompiler().run(null, null, null, file)));
    }
}
