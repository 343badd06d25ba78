//! The Java thread that has called: work runs on it, until it is interrupted.

use std::sync::Mutex;

use hbpage::{Interface, Progress, binding};
use hbpage_model::lock;
use jni::objects::JObject;
use jni::{Env, JValue, jni_sig, jni_str};

use crate::objects::Object;
use crate::{Failure, Result};

/// A Java thread may have as little as 144 KiB of stack, and overflowing it here would end the JVM.
/// With less than this left, work moves to a stack of its own.
const STACK: usize = if cfg!(debug_assertions) {
    2 << 20
} else {
    512 << 10
};

/// Why the cluster is still being retried. Any thread may find that, but only a caller can log it.
static RETRY: Mutex<Option<String>> = Mutex::new(None);

pub fn note_long_retry(text: &str) {
    *lock(&RETRY) = Some(text.into());
}

/// Runs `work` with enough stack. It must not call Java, which knows only the thread's own stack.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK, 4 * STACK, work)
}

pub struct Caller<'a, 'local> {
    env: &'a mut Env<'local>,
    handle: &'a JObject<'local>,
}

impl<'a, 'local> Caller<'a, 'local> {
    pub fn new(env: &'a mut Env<'local>, handle: &'a JObject<'local>) -> Self {
        Self { env, handle }
    }

    /// Runs the work that `start` gives to its end. An interrupt drops it, which cancels its reads,
    /// and so does closing the object.
    pub fn wait<T, F: Future<Output = Result<T>>>(
        &mut self,
        object: &Object,
        start: impl FnOnce() -> F,
    ) -> Result<T> {
        let _context = object.runtime.enter();
        let _running = object.calls.token();
        let mut work =
            with_stack(|| Box::pin(object.closed.run_until_cancelled(Box::pin(start()))));
        let outcome = loop {
            if let Some(outcome) = with_stack(|| binding::run_a_while(work.as_mut())) {
                break outcome.unwrap_or(Err(Failure::Closed));
            }
            let retry = lock(&RETRY).take();
            retry.inspect(|text| self.warn(text));
            if self.is_interrupted() {
                break Err(Failure::Interrupted);
            }
        };
        with_stack(|| drop(work));
        outcome
    }

    pub fn log_warnings(&mut self, progress: &Progress) {
        for warning in progress.warnings_for(Interface::Java) {
            self.warn(&warning);
        }
    }

    /// An exception stays pending, and is thrown when the call returns.
    fn warn(&mut self, text: &str) {
        let _ = self.env.with_local_frame(2, |env| {
            let (text, signature) = (env.new_string(text)?, jni_sig!("(Ljava/lang/String;)V"));
            let arguments = [JValue::Object(&text)];
            (env.call_method(self.handle, jni_str!("warn"), signature, &arguments)).map(drop)
        });
    }

    /// Also true if Java has thrown an exception.
    fn is_interrupted(&mut self) -> bool {
        let (name, signature) = (jni_str!("isInterrupted"), jni_sig!("()Z"));
        let answer = self.env.call_method(self.handle, name, signature, &[]);
        answer.and_then(|it| it.z()).unwrap_or(true)
    }
}
