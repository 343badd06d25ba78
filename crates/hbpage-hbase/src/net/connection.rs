//! One connection, shared by any number of concurrent calls.
//!
//! A caller writes its request itself when the socket has room, which saves a hop between tasks.
//! One background task reads the replies, and writes whatever did not fit.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use hbpage_common::lock;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use crate::ErrorKind;
use crate::fault::{Attempt, Cure, Excess, Fault};
use crate::protocol::{Payload, Protocol, Request};
use crate::rpc::{Service, Transfer};
use crate::secure::{Seal, Transport};
use crate::socket::{check_length, read_reply};

/// Holds a typical page. A longer reply is read past this buffer.
const READ_BUFFER: usize = 32 << 10;

pub(crate) struct Connection {
    shared: Arc<Shared>,
    pub security: String,
    next_call_id: AtomicU32,
    runtime: Handle,
    driver: AbortHandle,
}

type Caller = oneshot::Sender<Attempt<(Payload, Transfer)>>;

struct Shared {
    /// The server, as messages name it.
    name: String,
    protocol: Protocol,
    service: Service,
    /// Those who await a reply, or why the connection is dead.
    waiting: Mutex<Attempt<HashMap<u32, Caller>>>,
    outgoing: Mutex<Outgoing>,
    seal: Option<Arc<Seal>>,
    replies: AtomicU64,
    /// Whether the server has answered on an earlier connection.
    answered_before: bool,
}

struct Outgoing {
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    queue: VecDeque<Bytes>,
    /// The socket is full, so the driver alone writes until it has caught up.
    backlogged: bool,
    driver: Waker,
}

impl Connection {
    /// Takes over a transport. `greeting` leaves with the first request.
    pub fn start(
        name: String,
        protocol: Protocol,
        service: Service,
        transport: Transport,
        greeting: Vec<u8>,
        answered_before: bool,
    ) -> Self {
        let shared = Arc::new(Shared {
            name,
            protocol,
            service,
            waiting: Mutex::new(Ok(HashMap::new())),
            outgoing: Mutex::new(Outgoing {
                writer: transport.writer,
                queue: VecDeque::new(),
                backlogged: false,
                driver: Waker::noop().clone(),
            }),
            seal: transport.seal,
            replies: AtomicU64::new(0),
            answered_before,
        });
        drop(shared.enqueue(greeting));
        let driver = Driver(Arc::clone(&shared));
        Self {
            shared,
            security: transport.security,
            next_call_id: AtomicU32::new(0),
            runtime: Handle::current(),
            driver: tokio::spawn(driver.run(transport.reader)).abort_handle(),
        }
    }

    pub fn has_answered(&self) -> bool {
        self.shared.has_answered()
    }

    pub fn is_alive(&self) -> bool {
        lock(&self.shared.waiting).is_ok()
    }

    /// Sends a request that the server drops unanswered after `timeout`.
    pub fn send<R: Request>(self: Arc<Self>, request: &R, timeout: Duration) -> Call<R> {
        let id = self.next_call_id.fetch_add(1, Relaxed) % i32::MAX as u32 + 1;
        let timeout_ms = timeout.as_millis().clamp(1, i32::MAX as u128) as u32;
        let frame = self.shared.protocol.encode(request, id, timeout_ms);
        let (sender, reply) = oneshot::channel();
        let replies_before = self.shared.replies.load(Relaxed);
        if let Some(frame) = frame {
            let registered = match &mut *lock(&self.shared.waiting) {
                Ok(waiting) => waiting.insert(id, sender).is_none(),
                Err(_) => false,
            };
            if registered {
                self.shared.enqueue(frame).write_now();
            }
        } else {
            let lack = format!("{} runs a release that lacks this call", self.shared.name);
            let _ = sender.send(Err(Fault::fatal(ErrorKind::Unsupported, lack)));
        }
        Call {
            connection: self,
            id,
            reply,
            request: PhantomData,
            sent: Instant::now(),
            replies_before,
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Outgoing {
    fn push(&mut self, frame: Vec<u8>) {
        // All that can be queued without a backlog is the greeting, and one write beats two.
        let frame = match self.queue.pop_back_if(|_| !self.backlogged) {
            Some(greeting) => [&greeting[..], &frame].concat(),
            None => frame,
        };
        self.queue.push_back(frame.into());
    }

    fn write_now(&mut self) {
        if !self.backlogged {
            let written = self.poll_drain(&mut Context::from_waker(Waker::noop()));
            // After a failure too: the driver meets it again and reports it.
            if !matches!(written, Poll::Ready(Ok(()))) {
                self.backlogged = true;
                self.driver.wake_by_ref();
            }
        }
    }

    fn poll_drain(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while let Some(frame) = self.queue.front_mut() {
            match ready!(Pin::new(&mut self.writer).poll_write(context, frame))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written if written < frame.len() => frame.advance(written),
                _ => drop(self.queue.pop_front()),
            }
        }
        Pin::new(&mut self.writer).poll_flush(context)
    }

    /// Writes the backlog whenever there is one, and is ready only with a failure.
    fn poll_backlog(&mut self, context: &mut Context) -> Poll<io::Error> {
        self.driver.clone_from(context.waker());
        if self.backlogged {
            match ready!(self.poll_drain(context)) {
                Ok(()) => self.backlogged = false,
                Err(cause) => return Poll::Ready(cause),
            }
        }
        Poll::Pending
    }
}

impl Shared {
    /// Seals under the queue's lock, since sealed frames are numbered.
    fn enqueue(&self, frame: Vec<u8>) -> MutexGuard<'_, Outgoing> {
        let mut outgoing = lock(&self.outgoing);
        match self.seal.as_ref().map(|seal| seal.wrap(&frame)) {
            None => outgoing.push(frame),
            Some(Ok(sealed)) => outgoing.push(sealed),
            Some(Err(cause)) => self.fail(self.lost(cause)),
        }
        outgoing
    }

    /// Delivers replies until the connection fails.
    async fn read(&self, reader: impl AsyncRead + Unpin) -> Attempt<Infallible> {
        let mut reader = BufReader::with_capacity(READ_BUFFER, reader);
        let lost = |cause| self.lost(cause);
        let max_reply = self.protocol.abilities().max_reply;
        let mut unsealed = BytesMut::new();
        loop {
            reader.fill_buf().await.map_err(lost)?;
            let began = Instant::now();
            let frame = read_reply(&mut reader, self.protocol).await.map_err(lost)?;
            let took = began.elapsed();
            let Some(seal) = &self.seal else {
                self.deliver(frame.into(), took)?;
                continue;
            };
            // Sealed frames carry a stream, and need not end where replies do.
            unsealed.extend_from_slice(&seal.unwrap(&frame).map_err(lost)?);
            while let Some(prefix) = unsealed.first_chunk() {
                let length = check_length(u32::from_be_bytes(*prefix), max_reply).map_err(lost)?;
                if unsealed.len() < 4 + length {
                    break;
                }
                self.deliver(unsealed.split_to(4 + length).freeze().slice(4..), took)?;
            }
        }
    }

    fn has_answered(&self) -> bool {
        self.answered_before || self.replies.load(Relaxed) > 0
    }

    /// The first reason stands.
    fn fail(&self, fault: Fault) {
        let mut waiting = lock(&self.waiting);
        if waiting.is_ok() {
            *waiting = Err(fault);
        }
    }

    fn lost(&self, cause: io::Error) -> Fault {
        let name = &self.name;
        if cause.kind() == io::ErrorKind::FileTooLarge {
            let message = format!(
                "{name} announced a reply of {cause}; read fewer or smaller columns, and check \
                 that this is HBase's RPC port and does not demand TLS"
            );
            // Where the server does not limit a reply, a call for fewer rows may get through.
            let excess = (!self.protocol.abilities().bounded_replies).then_some(Excess::Size);
            Fault {
                excess,
                ..Fault::fatal(ErrorKind::Server, message)
            }
        } else if !self.has_answered() && cause.kind() != io::ErrorKind::InvalidData {
            Fault::unavailable(format!(
                "{name} hung up without ever answering ({cause}); it may be restarting, demand \
                 Kerberos or TLS, not be HBase's RPC port, or be HBase 0.94, which is reached \
                 only through ZooKeeper and without Kerberos"
            ))
        } else {
            Fault::unavailable(format!("the connection to {name} was lost: {cause}"))
        }
    }

    /// An error ends the connection.
    fn deliver(&self, frame: Bytes, time: Duration) -> Attempt<()> {
        let size = 4 + frame.len();
        let decoded = self.protocol.decode_frame(frame);
        let (id, outcome) = decoded.map_err(|what| Fault::malformed(&self.name, what))?;
        self.replies.fetch_add(1, Relaxed);
        let outcome = outcome.map(|payload| (payload, Transfer { size, time }));
        let outcome = outcome.map_err(|refusal| {
            let otherwise = match (refusal.is_overloaded, refusal.is_final) {
                (true, _) => Cure::Wait,
                (_, true) => Cure::GiveUp,
                _ => Cure::Doubtful,
            };
            let thrown = refusal.exception;
            Fault::remote(&self.name, &thrown.class, &thrown.trace, otherwise)
        });
        let Some(id) = id else {
            return outcome.map(drop);
        };
        if let Some(caller) = self.forget(id) {
            // The caller may have given up in the meantime.
            let _ = caller.send(outcome);
        }
        if let Some(prompt) = self.protocol.prompt()
            && lock(&self.waiting)
                .as_ref()
                .is_ok_and(|waiting| !waiting.is_empty())
        {
            self.enqueue(prompt.to_vec()).write_now();
        }
        Ok(())
    }

    fn forget(&self, id: u32) -> Option<Caller> {
        lock(&self.waiting).as_mut().ok()?.remove(&id)
    }
}

/// Marks the connection dead however its task ends, even with its runtime.
struct Driver(Arc<Shared>);

impl Driver {
    async fn run(self, reader: impl AsyncRead + Unpin) {
        let shared = &self.0;
        let writing = poll_fn(|context| lock(&shared.outgoing).poll_backlog(context));
        shared.fail(tokio::select! {
            // A server that refuses a connection says why before it hangs up.
            biased;
            Err(fault) = shared.read(reader) => fault,
            cause = writing => shared.lost(cause),
        });
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let stopped = io::Error::other("its runtime stopped");
        self.0.fail(self.0.lost(stopped));
    }
}

/// A request in flight. Once it is dropped, its reply reaches nobody.
pub(crate) struct Call<R> {
    connection: Arc<Connection>,
    id: u32,
    reply: oneshot::Receiver<Attempt<(Payload, Transfer)>>,
    request: PhantomData<fn() -> R>,
    sent: Instant,
    replies_before: u64,
}

impl<R: Request> Call<R> {
    /// Gives `None` if there is still no reply at `deadline`; it may then be asked again.
    pub async fn wait(&mut self, deadline: Instant) -> Option<Attempt<(R::Reply, Transfer)>> {
        let delivered = timeout_at(deadline, &mut self.reply).await.ok()?;
        let shared = &self.connection.shared;
        let delivered = delivered.unwrap_or_else(|_| match &*lock(&shared.waiting) {
            Err(fault) => Err(fault.clone()),
            Ok(_) => Err(Fault::unavailable("the call ids of a connection ran out")),
        });
        Some(delivered.and_then(|(payload, transfer)| {
            match (payload.with_usual_cells(shared.service))
                .and_then(|payload| shared.protocol.decode::<R>(&payload))
            {
                Ok(reply) => Ok((reply, transfer)),
                Err(what) => Err(Fault::malformed(&shared.name, what)),
            }
        }))
    }

    /// Reports that no reply came. A connection that was silent throughout is given up as well,
    /// since its peer may have vanished without a word.
    pub fn timed_out(&self) -> Fault {
        let shared = &self.connection.shared;
        let fault = Fault::unavailable(format!(
            "{} did not answer within {} ms; if it is only slow, raise hbase.rpc.timeout and \
             hbase.client.operation.timeout",
            shared.name,
            self.sent.elapsed().as_millis()
        ));
        if shared.replies.load(Relaxed) == self.replies_before {
            shared.fail(fault.clone());
            self.connection.driver.abort();
        }
        fault
    }

    pub fn runtime(&self) -> &Handle {
        &self.connection.runtime
    }
}

impl<R> Drop for Call<R> {
    fn drop(&mut self) {
        self.connection.shared.forget(self.id);
    }
}
