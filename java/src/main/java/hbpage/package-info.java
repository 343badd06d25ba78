/**
 * Exact pages, counts, summaries and exports of histories kept in HBase. Start at {@link
 * hbpage.Store}.
 *
 * <p>All classes here can be shared among threads. A call blocks until it has its answer, and an
 * interrupt ends it with a {@link java.util.concurrent.CancellationException}. A call on something
 * that is closed throws {@link java.lang.IllegalStateException}. Any other failure is an {@link
 * hbpage.HbpageException}. Warnings go to the logger {@code hbpage} of {@code java.util.logging}.
 */
package hbpage;
