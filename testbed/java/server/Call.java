package server;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.apache.hadoop.hbase.TableName;

/**
 * A request from a test: arguments to take in order, and a list of replies to add to. Each travels
 * as a count and then strings of bytes, each after its length. The first reply is the failure,
 * empty if there was none.
 */
public final class Call {
  private final Deque<byte[]> arguments = new ArrayDeque<>();
  private final List<byte[]> replies = new ArrayList<>();

  Call(InputStream stream) throws IOException {
    DataInputStream in = new DataInputStream(new BufferedInputStream(stream));
    for (int left = in.readInt(); left > 0; left--) {
      byte[] argument = new byte[in.readInt()];
      in.readFully(argument);
      arguments.add(argument);
    }
  }

  public boolean hasMore() {
    return !arguments.isEmpty();
  }

  public byte[] bytes() {
    return arguments.remove();
  }

  public String text() {
    return new String(bytes(), UTF_8);
  }

  public long number() {
    return Long.parseLong(text());
  }

  public TableName table() {
    return TableName.valueOf(text());
  }

  public void reply(byte[] bytes) {
    replies.add(bytes);
  }

  /** Replies with the value as text. */
  public void reply(Object value) {
    reply(String.valueOf(value).getBytes(UTF_8));
  }

  void finish(OutputStream stream, Throwable failure) throws IOException {
    StringWriter trace = new StringWriter();
    if (failure != null) {
      failure.printStackTrace(new PrintWriter(trace));
    }
    replies.add(0, trace.toString().getBytes(UTF_8));
    DataOutputStream out = new DataOutputStream(new BufferedOutputStream(stream));
    out.writeInt(replies.size());
    for (byte[] reply : replies) {
      out.writeInt(reply.length);
      out.write(reply);
    }
    out.flush();
  }
}
