package server;

import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Prints a number of free loopback ports. They lie below those given to outgoing connections, so a
 * node that restarts finds its port still free.
 */
public final class FreePorts {
  private FreePorts() {}

  public static void main(String[] args) throws IOException {
    Set<String> ports = new LinkedHashSet<>();
    while (ports.size() < Integer.parseInt(args[0])) {
      int port = ThreadLocalRandom.current().nextInt(20_000, 32_000);
      try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
        ports.add(Integer.toString(socket.getLocalPort()));
      } catch (BindException taken) {
        continue;
      }
    }
    System.out.println(String.join(" ", ports));
  }
}
