import java.io.*;
import java.lang.ref.*;
import java.math.*;
import java.net.*;
import java.net.http.*;
import java.nio.*;
import java.nio.channels.*;
import java.nio.charset.*;
import java.nio.file.*;
import java.security.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.logging.*;
import javax.crypto.*;
import javax.crypto.spec.*;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.*;
import javax.xml.transform.stream.*;
import javax.xml.xpath.XPathFactory;

/** The parts of the class library that lean on the operating system, on providers, or on the VM's own services. */
public class PlatformServices {
    static void show(String title, Callable<Object> action) {
        try {
            System.out.println(title + ": " + action.call());
        } catch (Throwable thrown) {
            System.out.println(title + " threw " + thrown);
            thrown.printStackTrace();
        }
    }

    static Object process() throws Exception {
        ProcessBuilder builder = new ProcessBuilder("sh", "-c", "tr a-z A-Z; echo $GIVEN; exit 3");
        builder.environment().put("GIVEN", "inherited");
        Process child = builder.start();
        try (OutputStream input = child.getOutputStream()) {
            input.write("shout ".getBytes());
        }
        String output = new String(child.getInputStream().readAllBytes()).trim();
        Process sleeper = new ProcessBuilder("sleep", "60").start();
        boolean isChild = sleeper.toHandle().parent().get().equals(ProcessHandle.current());
        sleeper.destroy();
        return List.of(output, child.waitFor(), isChild, sleeper.onExit().get().exitValue());
    }

    static Object cryptography() throws Exception {
        byte[] text = "attack at dawn".getBytes();
        SecretKeySpec key = new SecretKeySpec(MessageDigest.getInstance("SHA-256").digest(text), "AES");
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, key, new GCMParameterSpec(128, new byte[12]));
        List<Object> results = new ArrayList<>(List.of(HexFormat.of().formatHex(cipher.doFinal(text))));
        for (String[] scheme : new String[][] {{"RSA", "SHA256withRSA"}, {"EC", "SHA256withECDSA"}, {"Ed25519", "Ed25519"}}) {
            KeyPairGenerator generator = KeyPairGenerator.getInstance(scheme[0]);
            if (scheme[0].equals("RSA")) generator.initialize(1024, new SecureRandom());
            KeyPair pair = generator.generateKeyPair();
            Signature signature = Signature.getInstance(scheme[1]);
            signature.initSign(pair.getPrivate());
            signature.update(text);
            byte[] signed = signature.sign();
            signature.initVerify(pair.getPublic());
            signature.update(text);
            results.add(signature.verify(signed));
        }
        results.add(Arrays.stream(Security.getProviders()).map(Provider::getName).toList());
        results.add(Arrays.asList(javax.net.ssl.SSLContext.getDefault().createSSLEngine().getEnabledProtocols()));
        return results;
    }

    static Object http() throws Exception {
        var server = com.sun.net.httpserver.HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(exchange.getRequestURI().getPath().getBytes());
            exchange.close();
        });
        server.start();
        try {
            URI base = URI.create("http://127.0.0.1:" + server.getAddress().getPort());
            HttpClient client = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
            String modern = client.send(HttpRequest.newBuilder(base.resolve("/new")).build(), HttpResponse.BodyHandlers.ofString()).body();
            return modern + new String(base.resolve("/old").toURL().openConnection(Proxy.NO_PROXY).getInputStream().readAllBytes());
        } finally {
            server.stop(0);
        }
    }

    static Object files() throws Exception {
        Path directory = Files.createTempDirectory("services"), file = directory.resolve("mapped");
        try (WatchService watcher = directory.getFileSystem().newWatchService()) {
            directory.register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
            try (FileChannel channel = FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
                    FileLock lock = channel.lock()) {
                MappedByteBuffer mapped = channel.map(FileChannel.MapMode.READ_WRITE, 0, 8);
                mapped.putLong(0x4142434445464748L);
                mapped.force();
            }
            ByteBuffer read = ByteBuffer.allocateDirect(8);
            try (AsynchronousFileChannel channel = AsynchronousFileChannel.open(file)) {
                channel.read(read, 0).get();
            }
            return watcher.take().pollEvents().get(0).context() + " " + StandardCharsets.US_ASCII.decode(read.flip());
        } finally {
            Files.delete(file);
            Files.delete(directory);
        }
    }

    static Object interruptedRead() throws Exception {
        Pipe pipe = Pipe.open();
        FutureTask<Object> read = new FutureTask<>(() -> {
            try {
                return pipe.source().read(ByteBuffer.allocate(1));
            } catch (ClosedByInterruptException expected) {
                return "interrupted";
            }
        });
        Thread reader = new Thread(read);
        reader.start();
        Thread.sleep(50);
        reader.interrupt();
        return read.get();
    }

    static Object xml() throws Exception {
        String list = "<list><item n='2'/><item n='40'/></list>";
        var document = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new ByteArrayInputStream(list.getBytes()));
        // The transformer compiles a stylesheet to old-style bytecode.
        String sheet = """
                <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"><xsl:output method="text"/>
                <xsl:template match="/"><xsl:for-each select="//item"><xsl:sort select="@n" order="descending"/>
                <xsl:value-of select="@n * 2"/>;</xsl:for-each></xsl:template></xsl:stylesheet>""";
        StringWriter output = new StringWriter();
        Transformer transformer = TransformerFactory.newInstance().newTransformer(new StreamSource(new StringReader(sheet)));
        transformer.transform(new StreamSource(new StringReader(list)), new StreamResult(output));
        return XPathFactory.newInstance().newXPath().evaluate("sum(//@n)", document) + " " + output;
    }

    static Object logging() {
        List<String> sources = new ArrayList<>();
        Logger logger = Logger.getAnonymousLogger();
        logger.setUseParentHandlers(false);
        logger.addHandler(new StreamHandler() {
            @Override public void publish(LogRecord record) {
                sources.add(record.getSourceClassName() + "." + record.getSourceMethodName());
            }
        });
        logger.warning("from here");
        return sources;
    }

    static Object cleanup() throws Exception {
        CountDownLatch cleaned = new CountDownLatch(1);
        Cleaner.create().register(new Object(), cleaned::countDown);
        Map<Object, String> weak = new WeakHashMap<>(Map.of(new Object(), "gone"));
        SoftReference<Object> soft = new SoftReference<>(new Object());
        for (int i = 0; i < 500 && (!cleaned.await(10, TimeUnit.MILLISECONDS) || !weak.isEmpty()); i++) System.gc();
        return List.of(cleaned.getCount(), weak.size(), soft.get() != null);
    }

    static Object threadStates() throws Exception {
        Object lock = new Object();
        Thread blocked = new Thread(() -> { synchronized (lock) { lock.notify(); } }, "blocked");
        synchronized (lock) {
            blocked.start();
            while (blocked.getState() != Thread.State.BLOCKED) Thread.onSpinWait();
            return List.of(blocked.getStackTrace()[0].getMethodName().startsWith("lambda"), Thread.getAllStackTraces().containsKey(blocked));
        }
    }

    static Object images() throws Exception {
        System.setProperty("java.awt.headless", "true");
        var image = new java.awt.image.BufferedImage(16, 16, java.awt.image.BufferedImage.TYPE_INT_RGB);
        var graphics = image.createGraphics();
        graphics.setColor(java.awt.Color.ORANGE);
        graphics.fillOval(2, 2, 12, 12);
        ByteArrayOutputStream png = new ByteArrayOutputStream();
        javax.imageio.ImageIO.write(image, "png", png);
        return javax.imageio.ImageIO.read(new ByteArrayInputStream(png.toByteArray())).getRGB(8, 8);
    }

    public static void main(String[] args) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook ran")));
        show("process", PlatformServices::process);
        show("cryptography", PlatformServices::cryptography);
        show("http", PlatformServices::http);
        show("files", PlatformServices::files);
        show("interrupted read", PlatformServices::interruptedRead);
        show("xml", PlatformServices::xml);
        show("logging", PlatformServices::logging);
        show("cleanup", PlatformServices::cleanup);
        show("thread states", PlatformServices::threadStates);
        show("images", PlatformServices::images);
        show("charsets", () -> Arrays.toString("日本語".getBytes(Charset.forName("Shift_JIS"))));
        show("numbers", () -> BigDecimal.valueOf(2).sqrt(new MathContext(60)) + " " + BigInteger.TEN.pow(3000).bitCount());
        show("beans", () -> java.beans.Introspector.getBeanInfo(Date.class).getPropertyDescriptors().length);
        show("sql", () -> java.sql.Timestamp.valueOf("2020-02-29 01:02:03").getNanos() + " " + java.sql.DriverManager.drivers().count());
        show("resources", () -> Object.class.getResource("Object.class") + " " + Object.class.getPackage().getName());
        show("tools", () -> java.util.spi.ToolProvider.findFirst("javap").get().run(System.out, System.err, "java.lang.Runnable"));
    }
}
