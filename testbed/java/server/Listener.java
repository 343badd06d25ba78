package server;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.UUID;

/** Answers one {@link Call} a connection on a loopback port. */
final class Listener {
  /** What answers a call. */
  interface Handler {
    void answer(Call call) throws Exception;
  }

  private Listener() {}

  /**
   * Serves for ever. The file {@code name.port} gets the port and a secret that each call must
   * begin with, which keeps out the machine's other users.
   */
  static void serve(String name, Handler handler) throws IOException {
    String secret = UUID.randomUUID().toString();
    try (ServerSocket listener = new ServerSocket(0, 200, InetAddress.getLoopbackAddress())) {
      Path draft = Paths.get(name + ".draft");
      Files.write(draft, (listener.getLocalPort() + " " + secret).getBytes(UTF_8));
      Files.move(draft, Paths.get(name + ".port"), StandardCopyOption.ATOMIC_MOVE);
      while (true) {
        Socket socket = listener.accept();
        new Thread(() -> converse(socket, secret, handler)).start();
      }
    }
  }

  private static void converse(Socket accepted, String secret, Handler handler) {
    try (Socket socket = accepted) {
      Call call = new Call(socket.getInputStream());
      try {
        if (!call.text().equals(secret)) {
          throw new SecurityException("wrong secret");
        }
        handler.answer(call);
        call.finish(socket.getOutputStream(), null);
      } catch (Exception | LinkageError failure) {
        call.finish(socket.getOutputStream(), failure);
      }
    } catch (IOException callerGone) {
      callerGone.printStackTrace();
    }
  }
}
