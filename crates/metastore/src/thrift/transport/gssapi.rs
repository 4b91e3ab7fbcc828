//! The few GSSAPI calls (RFC 2744) that a client makes. The system's library is loaded on first use,
//! so building needs nothing, and only those who use Kerberos need it at all.
#![expect(unsafe_code, reason = "calls a C library")]

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use lakeway_core::{Error, Result};
use libloading::Library;

const LIBRARY: &str =
    if cfg!(target_os = "macos") { "libgssapi_krb5.dylib" } else { "libgssapi_krb5.so.2" };

/// 1.2.840.113554.1.2.2, and its `.1`.
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";

/// Mutual authentication, no replay, order, confidentiality and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
const COMPLETE: u32 = 0;
const CONTINUE_NEEDED: u32 = 1;
const GENERAL_CODE: c_int = 1;
const MECHANISM_CODE: c_int = 2;

type Handle = *mut c_void;

#[repr(C)]
#[cfg_attr(all(target_os = "macos", target_arch = "x86_64"), repr(packed(2)))]
struct Oid(u32, *const u8);

impl Oid {
    fn new(bytes: &'static [u8]) -> Self {
        Self(bytes.len() as u32, bytes.as_ptr())
    }
}

#[repr(C)]
struct Buffer(usize, *const u8);

impl Buffer {
    fn of(bytes: &[u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr())
    }
}

/// Declares `Api`. Every call takes a place for its minor status first, and returns the major one.
macro_rules! api {
    ($($name:ident($($argument:ty),*);)*) => {
        struct Api {
            $($name: unsafe extern "C" fn(*mut u32, $($argument),*) -> u32,)*
            _library: Library,
        }

        fn load() -> Result<Api, libloading::Error> {
            // SAFETY: the types are those of RFC 2744, and the pointers live as long as the library.
            unsafe {
                let library = Library::new(LIBRARY)?;
                Ok(Api { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library })
            }
        }
    };
}

api! {
    gss_import_name(*const Buffer, *const Oid, *mut Handle);
    gss_display_name(Handle, *mut Buffer, Handle);
    gss_release_name(*mut Handle);
    gss_inquire_cred(Handle, *mut Handle, Handle, Handle, Handle);
    gss_init_sec_context(
        Handle, *mut Handle, Handle, *const Oid, u32, u32, Handle, *const Buffer, Handle,
        *mut Buffer, Handle, Handle
    );
    gss_delete_sec_context(*mut Handle, Handle);
    gss_wrap(Handle, c_int, u32, *const Buffer, *mut c_int, *mut Buffer);
    gss_unwrap(Handle, *const Buffer, *mut Buffer, *mut c_int, Handle);
    gss_display_status(u32, c_int, Handle, *mut u32, *mut Buffer);
    gss_release_buffer(*mut Buffer);
}

impl Api {
    fn get() -> Result<&'static Self> {
        static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(load);
        API.as_ref()
            .map_err(|error| Error::unsupported(format!("Kerberos needs MIT's {LIBRARY}: {error}")))
    }

    /// Runs `call` with places for the minor status and the output, which it copies and frees.
    fn run(&self, call: impl FnOnce(*mut u32, *mut Buffer) -> u32) -> (u32, u32, Vec<u8>) {
        let (mut minor, mut output) = (0, Buffer(0, null()));
        let major = call(&raw mut minor, &raw mut output);
        if output.1.is_null() {
            return (major, minor, Vec::new());
        }
        // SAFETY: the library filled the buffer, and it is not used after its release.
        unsafe {
            let bytes = std::slice::from_raw_parts(output.1, output.0).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut output);
            (major, minor, bytes)
        }
    }

    /// Like [`run`](Self::run), for a call that must complete. A replayed token does not.
    fn output(&self, call: impl FnOnce(*mut u32, *mut Buffer) -> u32) -> Result<Vec<u8>> {
        match self.run(call) {
            (COMPLETE, _, output) => Ok(output),
            (major, minor, _) => Err(self.error(major, minor)),
        }
    }

    fn error(&self, major: u32, minor: u32) -> Error {
        let (code, kind) = if minor == 0 { (major, GENERAL_CODE) } else { (minor, MECHANISM_CODE) };
        // SAFETY: all pointers are valid for the call.
        let (.., text) = self.run(|status, text| unsafe {
            (self.gss_display_status)(status, code, kind, null_mut(), &mut 0, text)
        });
        let reason = String::from_utf8_lossy(&text);
        Error::denied(format!("Kerberos failed: {reason}; run `kinit`, or set KRB5_CLIENT_KTNAME"))
    }
}

/// Whom the current ticket belongs to.
pub(super) fn own_principal() -> Result<String> {
    let (api, none) = (Api::get()?, null_mut());
    let mut name = null_mut();
    // SAFETY: null asks for the default credential and declines outputs; `name` is released once.
    let text = unsafe {
        api.output(|minor, _| (api.gss_inquire_cred)(minor, none, &mut name, none, none, none))?;
        let text = api.output(|minor, text| (api.gss_display_name)(minor, name, text, none));
        (api.gss_release_name)(&mut 0, &mut name);
        text?
    };
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// One side of a session with a service.
#[derive(Debug)]
pub(super) struct Context {
    service: Handle,
    context: Handle,
    is_established: bool,
}

// SAFETY: the handles are tied to no thread, and only `&mut self` reaches them.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(super) fn new(principal: &str) -> Result<Self> {
        let (api, mut service) = (Api::get()?, null_mut());
        let (name, kind) = (Buffer::of(principal.as_bytes()), Oid::new(PRINCIPAL_NAME));
        // SAFETY: all pointers are valid for the call, which copies the name.
        api.output(|minor, _| unsafe { (api.gss_import_name)(minor, &name, &kind, &mut service) })?;
        Ok(Self { service, context: null_mut(), is_established: false })
    }

    pub(super) fn is_established(&self) -> bool {
        self.is_established
    }

    /// The answer to the service's token, which at first is empty.
    pub(super) fn step(&mut self, token: &[u8]) -> Result<Vec<u8>> {
        let (api, none) = (Api::get()?, null_mut());
        let (mechanism, token) = (Oid::new(KERBEROS), Buffer::of(token));
        // SAFETY: the handles are live, and null is allowed wherever it is passed.
        let (major, minor, answer) = api.run(|minor, answer| unsafe {
            let (context, service) = (&mut self.context, self.service);
            (api.gss_init_sec_context)(
                minor, none, context, service, &mechanism, FLAGS, 0, none, &token, none, answer,
                none, none,
            )
        });
        self.is_established = major == COMPLETE;
        match major {
            COMPLETE | CONTINUE_NEEDED => Ok(answer),
            _ => Err(api.error(major, minor)),
        }
    }

    pub(super) fn wrap(&mut self, message: &[u8], encrypt: bool) -> Result<Vec<u8>> {
        let (api, message, mut encrypted) = (Api::get()?, Buffer::of(message), 0);
        // SAFETY: the context is live, and all pointers are valid for the call.
        let token = api.output(|minor, token| unsafe {
            (api.gss_wrap)(minor, self.context, encrypt.into(), 0, &message, &mut encrypted, token)
        })?;
        if encrypt && encrypted == 0 {
            Err(Error::denied("Kerberos cannot encrypt"))
        } else {
            Ok(token)
        }
    }

    /// The message, and whether it was encrypted.
    pub(super) fn unwrap(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool)> {
        // Some versions of the library rotate the token in place.
        let mut token = token.to_vec();
        let (api, token, mut encrypted) = (Api::get()?, Buffer(token.len(), token.as_mut_ptr()), 0);
        // SAFETY: the context is live, and all pointers are valid for the call.
        let message = api.output(|minor, message| unsafe {
            (api.gss_unwrap)(minor, self.context, &token, message, &mut encrypted, null_mut())
        })?;
        Ok((message, encrypted != 0))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Ok(api) = Api::get() else { return };
        // SAFETY: both handles are this value's own, and are not used again.
        unsafe {
            if !self.context.is_null() {
                (api.gss_delete_sec_context)(&mut 0, &mut self.context, null_mut());
            }
            (api.gss_release_name)(&mut 0, &mut self.service);
        }
    }
}
