//! A safe face for the few GSS-API calls (RFC 2744) that a Kerberos client makes.
//!
//! MIT's library is loaded on first use, so that building needs no headers and users without
//! Kerberos need no library.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use libloading::Library;

const LIBRARY: &str = "libgssapi_krb5.so.2";

// Object identifiers, in DER without their tag and length.
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const SERVICE_AT_HOST: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";

const CONTINUE_NEEDED: u32 = 1;
const CREDENTIALS_EXPIRED: u32 = 11 << 16;
const FAILURE: u32 = 13 << 16;
const INITIATE: c_int = 1;
const INDEFINITE: u32 = u32::MAX;
/// Mutual authentication, replay and sequence checks, confidentiality and integrity.
const CONTEXT_FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
const KDC_UNREACHABLE: i32 = -1_765_328_228;

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *const u8,
}

#[repr(C)]
struct Oid {
    length: u32,
    elements: *const u8,
}

/// A set of identifiers, and a set of key-value pairs, have this one shape but for the count's width.
#[repr(C)]
struct Set<Count, Element> {
    count: Count,
    elements: *const Element,
}

impl Buffer {
    const EMPTY: Self = Self {
        length: 0,
        value: null(),
    };

    fn of(bytes: &[u8]) -> Self {
        let (length, value) = (bytes.len(), bytes.as_ptr());
        Self { length, value }
    }
}

impl Oid {
    fn of(der: &'static [u8]) -> Self {
        let (length, elements) = (der.len() as u32, der.as_ptr());
        Self { length, elements }
    }
}

/// Declares the functions. Each also takes the minor status first, and returns the major one.
macro_rules! api {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        struct Api {
            $($name: unsafe extern "C" fn(*mut u32, $($type),*) -> u32,)*
            _library: Library,
        }

        #[allow(clippy::too_many_arguments)]
        impl Api {
            $(unsafe fn $name(&self, minor: *mut u32, $($argument: $type),*) -> u32 {
                // SAFETY: the caller keeps to the function's own contract.
                unless_exiting(|| unsafe { (self.$name)(minor, $($argument),*) })
            })*
        }

        fn load() -> Result<Api, libloading::Error> {
            // SAFETY: this is the system's GSS-API library, the signatures are those of its
            // headers, and the pointers live no longer than the library that is kept with them.
            unsafe {
                let library = Library::new(LIBRARY)?;
                let api = Api { $($name: *library.get(stringify!($name))?,)* _library: library };
                atexit(end_calls);
                Ok(api)
            }
        }
    };
}

api! {
    gss_import_name(text: *const Buffer, form: *const Oid, name: *mut Handle);
    gss_display_name(name: Handle, text: *mut Buffer, form: *mut Handle);
    gss_acquire_cred_from(name: Handle, lifetime: u32, wanted: *const Set<usize, Oid>, usage: c_int,
        store: *const Set<u32, [*const c_char; 2]>, credentials: *mut Handle,
        mechanisms: *mut Handle, seconds: *mut u32);
    gss_inquire_cred(credentials: Handle, name: *mut Handle, seconds: *mut u32, usage: *mut c_int,
        mechanisms: *mut Handle);
    gss_init_sec_context(credentials: Handle, context: *mut Handle, target: Handle,
        wanted: *const Oid, flags: u32, lifetime: u32, bindings: Handle, input: *const Buffer,
        mechanism: *mut Handle, output: *mut Buffer, granted: *mut u32, seconds: *mut u32);
    gss_wrap(context: Handle, encrypt: c_int, quality: u32, plain: *const Buffer,
        encrypted: *mut c_int, token: *mut Buffer);
    gss_unwrap(context: Handle, token: *const Buffer, plain: *mut Buffer, encrypted: *mut c_int,
        quality: *mut u32);
    gss_display_status(code: u32, kind: c_int, mechanism: *const Oid, more: *mut u32,
        text: *mut Buffer);
    gss_release_buffer(buffer: *mut Buffer);
    gss_release_name(name: *mut Handle);
    gss_release_cred(credentials: *mut Handle);
    gss_delete_sec_context(context: *mut Handle, token: *mut Buffer);
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// The library destroys its locks when the process exits, and aborts if a thread then calls it,
/// as one does that drops a connection.
fn unless_exiting(call: impl FnOnce() -> u32) -> u32 {
    CALLS_UNDER_WAY.fetch_add(1, SeqCst);
    let major = if IS_EXITING.load(SeqCst) {
        FAILURE
    } else {
        call()
    };
    CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    major
}

/// Runs before the library's destructors. A call that waits for a silent KDC is not waited for.
extern "C" fn end_calls() {
    IS_EXITING.store(true, SeqCst);
    let deadline = Instant::now() + Duration::from_secs(1);
    while CALLS_UNDER_WAY.load(SeqCst) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(load);

#[derive(Debug)]
pub(super) struct GssError {
    pub message: String,
    pub is_kdc_unreachable: bool,
}

type GssResult<T> = Result<T, GssError>;

fn api() -> GssResult<&'static Api> {
    API.as_ref().map_err(|cause| GssError {
        message: format!(
            "cannot load {LIBRARY} ({cause}), which the package libgssapi-krb5-2 or krb5-libs holds"
        ),
        is_kdc_unreachable: false,
    })
}

impl Api {
    /// Makes a call, and explains any status but success.
    fn check(&self, call: impl FnOnce(*mut u32) -> u32) -> GssResult<()> {
        let mut minor = 0;
        let (code, kind) = match call(&mut minor) {
            0 => return Ok(()),
            // The minor status that comes with an expiry reads "Success".
            major if minor == 0 || major == CREDENTIALS_EXPIRED => (major, 1),
            _ => (minor, 2),
        };
        let mut text = Buffer::EMPTY;
        // SAFETY: the pointers are to locals, and the library fills `text` or leaves it empty.
        let text = unsafe {
            self.gss_display_status(&mut 0, code, kind, null(), &mut 0, &mut text);
            self.take(text)
        };
        Err(GssError {
            message: String::from_utf8_lossy(&text).into_owned(),
            is_kdc_unreachable: minor as i32 == KDC_UNREACHABLE,
        })
    }

    /// # Safety
    /// `buffer` is empty, or was filled by the library and has not been released.
    unsafe fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.value.is_null() {
            return Vec::new();
        }
        // SAFETY: by the contract above.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.value, buffer.length).to_vec();
            self.gss_release_buffer(&mut 0, &mut buffer);
            bytes
        }
    }
}

pub(super) struct Name(&'static Api, Handle);
pub(super) struct Credentials(&'static Api, Handle);

/// One side of a conversation with one server.
pub(super) struct Context {
    handle: Handle,
    credentials: Credentials,
    target: Name,
}

// SAFETY: the library's handles may be used by any one thread at a time, and every method that
// touches them takes `&mut self`.
unsafe impl Send for Context {}

impl Name {
    /// `service/host@REALM` or `user@REALM`, taken as it stands.
    pub fn principal(text: &str) -> GssResult<Self> {
        Self::import(text, PRINCIPAL_NAME)
    }

    /// The library makes the host's name canonical, as `krb5.conf` says.
    pub fn service(service: &str, host: &str) -> GssResult<Self> {
        Self::import(&format!("{service}@{host}"), SERVICE_AT_HOST)
    }

    fn import(text: &str, form: &'static [u8]) -> GssResult<Self> {
        let api = api()?;
        let (mut name, text) = (Self(api, null_mut()), Buffer::of(text.as_bytes()));
        // SAFETY: the inputs outlive the call, and `name` owns the output.
        api.check(|minor| unsafe {
            api.gss_import_name(minor, &text, &Oid::of(form), &mut name.1)
        })?;
        Ok(name)
    }
}

impl Credentials {
    /// `store` says where they are, such as `client_keytab`; by default, in the ticket cache.
    pub fn acquire(name: Option<&Name>, store: &[[&CStr; 2]]) -> GssResult<Self> {
        let api = api()?;
        let pairs: Vec<_> = store.iter().map(|pair| pair.map(CStr::as_ptr)).collect();
        let store = Set {
            count: pairs.len() as u32,
            elements: pairs.as_ptr(),
        };
        let store = if pairs.is_empty() {
            null()
        } else {
            &raw const store
        };
        let mechanism = Oid::of(KERBEROS);
        let mechanisms = Set {
            count: 1,
            elements: &mechanism,
        };
        let name = name.map_or(null_mut(), |name| name.1);
        let mut credentials = Self(api, null_mut());
        // SAFETY: the inputs outlive the call, the optional outputs are null, and `credentials`
        // owns the other.
        api.check(|minor| unsafe {
            api.gss_acquire_cred_from(
                minor,
                name,
                INDEFINITE,
                &mechanisms,
                INITIATE,
                store,
                &mut credentials.1,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok(credentials)
    }

    pub fn principal(&self) -> GssResult<String> {
        let api = self.0;
        let (mut name, mut text) = (Name(api, null_mut()), Buffer::EMPTY);
        // SAFETY: the handles are live, the optional outputs are null, `name` owns one output and
        // `take` releases the other.
        unsafe {
            api.check(|minor| {
                api.gss_inquire_cred(
                    minor,
                    self.1,
                    &mut name.1,
                    null_mut(),
                    null_mut(),
                    null_mut(),
                )
            })?;
            api.check(|minor| api.gss_display_name(minor, name.1, &mut text, null_mut()))?;
            Ok(String::from_utf8_lossy(&api.take(text)).into_owned())
        }
    }
}

impl Context {
    pub fn new(credentials: Credentials, target: Name) -> Self {
        Self {
            handle: null_mut(),
            credentials,
            target,
        }
    }

    /// Takes the server's token, which is empty at first. Gives the next token, and whether the
    /// server has now proved who it is. The first step may block on the KDC.
    pub fn step(&mut self, token: &[u8]) -> GssResult<(Vec<u8>, bool)> {
        let api = self.credentials.0;
        let (mut output, mut is_complete) = (Buffer::EMPTY, true);
        // SAFETY: the handles are live, the inputs outlive the call, the optional arguments are
        // null, and `take` releases the output, which even a failure may fill.
        unsafe {
            let stepped = api.check(|minor| {
                let major = api.gss_init_sec_context(
                    minor,
                    self.credentials.1,
                    &mut self.handle,
                    self.target.1,
                    &Oid::of(KERBEROS),
                    CONTEXT_FLAGS,
                    0,
                    null_mut(),
                    &Buffer::of(token),
                    null_mut(),
                    &mut output,
                    null_mut(),
                    null_mut(),
                );
                is_complete = major & CONTINUE_NEEDED == 0;
                major & !CONTINUE_NEEDED
            });
            let output = api.take(output);
            stepped.map(|()| (output, is_complete))
        }
    }

    /// Signs, and encrypts if asked. Gives the token, and whether it is encrypted.
    pub fn wrap(&mut self, plain: &[u8], encrypt: bool) -> GssResult<(Vec<u8>, bool)> {
        let (api, plain) = (self.credentials.0, Buffer::of(plain));
        let (mut output, mut encrypted) = (Buffer::EMPTY, 0);
        // SAFETY: the context is live, the input outlives the call, and `take` releases the output.
        unsafe {
            let done = api.check(|minor| {
                api.gss_wrap(
                    minor,
                    self.handle,
                    encrypt.into(),
                    0,
                    &plain,
                    &mut encrypted,
                    &mut output,
                )
            });
            let output = api.take(output);
            done.map(|()| (output, encrypted != 0))
        }
    }

    /// Gives the content, and whether it was encrypted. A replayed or missed token is an error.
    pub fn unwrap(&mut self, token: &[u8]) -> GssResult<(Vec<u8>, bool)> {
        let (api, token) = (self.credentials.0, Buffer::of(token));
        let (mut output, mut encrypted) = (Buffer::EMPTY, 0);
        // SAFETY: as in `wrap`.
        unsafe {
            let done = api.check(|minor| {
                api.gss_unwrap(
                    minor,
                    self.handle,
                    &token,
                    &mut output,
                    &mut encrypted,
                    null_mut(),
                )
            });
            let output = api.take(output);
            done.map(|()| (output, encrypted != 0))
        }
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { self.0.gss_release_name(&mut 0, &mut self.1) };
    }
}

impl Drop for Credentials {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe { self.0.gss_release_cred(&mut 0, &mut self.1) };
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and is not used again.
        unsafe {
            self.credentials
                .0
                .gss_delete_sec_context(&mut 0, &mut self.handle, null_mut())
        };
    }
}
