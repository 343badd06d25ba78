package hbpage;

import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Loads the native library from the jar, or from where {@code -Dhbpage.library} says. */
final class NativeLibrary {
  private static boolean isLoaded;

  private NativeLibrary() {}

  static synchronized void load() {
    if (isLoaded) {
      return;
    }
    String given = System.getProperty("hbpage.library");
    try {
      if (given == null) {
        loadFromJar();
      } else {
        System.load(Paths.get(given).toAbsolutePath().toString());
      }
    } catch (IOException | UnsatisfiedLinkError cause) {
      throw new HbpageException(
          "cannot load hbpage's native library: "
              + cause
              + "; let java.io.tmpdir be a directory where programs may be written and run, or"
              + " unpack the library from the jar and name it with -Dhbpage.library",
          cause);
    }
    isLoaded = true;
  }

  private static void loadFromJar() throws IOException {
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    String name = System.mapLibraryName("hbpage_jni");
    try (InputStream in = NativeLibrary.class.getResourceAsStream(platform + "/" + name)) {
      if (in == null) {
        throw new HbpageException(
            "this jar has no library for " + platform + "; build it on such a machine", null);
      }
      // Each class loader needs a copy of its own.
      Path copy = Files.createTempFile("", "-" + name).toAbsolutePath();
      try {
        try (OutputStream out = Files.newOutputStream(copy, WRITE)) {
          byte[] buffer = new byte[1 << 16];
          for (int length = in.read(buffer); length >= 0; length = in.read(buffer)) {
            out.write(buffer, 0, length);
          }
        }
        System.load(copy.toString());
      } finally {
        copy.toFile().delete();
      }
    }
  }
}
