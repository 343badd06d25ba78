import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.openapitools.client.ApiClient;
import org.openapitools.client.ApiException;
import org.openapitools.client.api.RowsApi;
import org.openapitools.client.api.ServerApi;
import org.openapitools.client.model.*;

/** Reads the demo's server through the client that openapi-generator makes of its document. */
final class Generated {
  private static final String TABLE = "order_his";

  public static void main(String[] args) throws Exception {
    ApiClient client = new ApiClient().setBasePath(args[0]);
    client.setBearerToken("t");
    new ServerApi(client).tables();
    RowsApi api = new RowsApi(client);
    Map<String, Object> user = Map.of("user", "u1");

    int posted = 0;
    PageByPostRequest request = new PageByPostRequest().eq(user).size(500L);
    do {
      Page page = api.pageByPost(TABLE, request);
      posted += page.getRows().size();
      request.cursor(page.getNext());
    } while (request.getCursor() != null);

    List<String> eq = List.of("user=u1");
    long counted =
        api.count(
                TABLE, eq, null, null, null, null, null, null, null, null, null, null, "1m", null,
                null, null, null, null)
            .getRows();
    api.summaryByPost(TABLE, new SummaryByPostRequest().eq(user).addByItem("status"));
    var file = api.exportByPost(TABLE, new ExportByPostRequest().eq(user)).toPath();
    int lines = Files.readAllLines(file).size();
    Files.delete(file);
    System.out.printf("%d rows by GET, %d by POST, %d lines, ", counted, posted, lines);
    try {
      api.pageByPost(TABLE, new PageByPostRequest().from("soon"));
    } catch (ApiException refusal) {
      Problem problem = Problem.fromJson(refusal.getResponseBody());
      System.out.println(problem.getStatus() + " " + problem.getCode());
    }
    System.exit(0);
  }
}
