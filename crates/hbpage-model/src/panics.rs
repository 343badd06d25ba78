//! Turns a dependency's panic into an error, for those that panic on a damaged file or a full disk.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`. If it panics, gives the panic's message and prints nothing.
///
/// The first call wraps the program's panic hook, which goes on seeing every other panic.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    // A thread that is panicking may not change the hook.
    if !std::thread::panicking() {
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| match IS_EXPECTED.get() {
                true => tracing::debug!(%panic, "contained"),
                false => earlier(panic),
            }));
        });
    }
    let was_expected = IS_EXPECTED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_EXPECTED.set(was_expected);
    outcome.map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref().map_or("", |text: &&str| text).into(),
    })
}
