import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;
import java.util.function.ToLongFunction;

/**
 * Takes work from the harness, one tab-separated line at a time, and replies with a line of its
 * own: nanoseconds, nanoseconds of CPU, and the answer (a count, or a checksum of rows).
 */
final class Lines {
  interface Worker {
    String answer(String[] words) throws Exception;
  }

  private Lines() {}

  static void serve(Callable<Worker> start) {
    int status = 0;
    try {
      Worker worker = start.call();
      BufferedReader in =
          new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        try {
          System.out.println(worker.answer(line.split("\t")));
        } catch (Exception | LinkageError failure) {
          // The work that follows may still succeed.
          failure.printStackTrace();
          System.out.println("failed");
        }
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      status = 1;
    }
    // An orderly close would only add to the time of a whole process.
    Runtime.getRuntime().halt(status);
  }

  static String number(Callable<Long> work) throws Exception {
    return timed(work, Long::longValue);
  }

  /** The answer is worked out after the clocks have stopped. */
  static <T> String timed(Callable<T> work, ToLongFunction<T> answer) throws Exception {
    long cpuBefore = cpuNanos();
    long before = System.nanoTime();
    T result = work.call();
    long nanos = System.nanoTime() - before;
    long cpu = cpuNanos() - cpuBefore;
    return nanos + " " + cpu + " " + answer.applyAsLong(result);
  }

  private static long cpuNanos() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }
}
