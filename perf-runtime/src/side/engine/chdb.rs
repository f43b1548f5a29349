//! libchdb's C interface, loaded at run time.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::time::Duration;

type Handle = *mut c_void;
type Text = *const c_char;
type Query = unsafe extern "C" fn(Handle, Text, usize, Text, usize) -> Handle;

/// The library's functions. It is never unloaded.
pub struct Library {
    connect: unsafe extern "C" fn(c_int, *const Text) -> *mut Handle,
    close: unsafe extern "C" fn(*mut Handle),
    query: Query,
    stream: Query,
    cancel: unsafe extern "C" fn(Handle, Handle),
    destroy: unsafe extern "C" fn(Handle),
    error: unsafe extern "C" fn(Handle) -> Text,
    buffer: unsafe extern "C" fn(Handle) -> *const u8,
    length: unsafe extern "C" fn(Handle) -> usize,
    elapsed: unsafe extern "C" fn(Handle) -> f64,
    rows_read: unsafe extern "C" fn(Handle) -> u64,
    bytes_read: unsafe extern "C" fn(Handle) -> u64,
}

impl Library {
    pub fn load(path: &Path) -> Result<&'static Library, String> {
        // SAFETY: the user named this file as a libchdb, and the types are those of chdb.h.
        let loaded = unsafe { Library::load_unchecked(path) };
        loaded.map(|library| &*Box::leak(Box::new(library))).map_err(|why| {
            let cause = std::error::Error::source(&why).map_or(why.to_string(), |e| e.to_string());
            format!("{} is no libchdb that can be loaded here: {cause}", path.display())
        })
    }

    unsafe fn load_unchecked(path: &Path) -> Result<Library, libloading::Error> {
        // SAFETY: as in `load`; leaking the library keeps the pointers valid.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path)?));
            // The library's handlers would take signals that are meant for the process.
            library.get::<unsafe extern "C" fn(c_int)>("chdb_set_signal_handlers_enabled")?(0);
            Ok(Library {
                connect: *library.get("chdb_connect")?,
                close: *library.get("chdb_close_conn")?,
                query: *library.get("chdb_query_n")?,
                stream: *library.get("chdb_stream_query_n")?,
                cancel: *library.get("chdb_stream_cancel_query")?,
                destroy: *library.get("chdb_destroy_query_result")?,
                error: *library.get("chdb_result_error")?,
                buffer: *library.get("chdb_result_buffer")?,
                length: *library.get("chdb_result_length")?,
                elapsed: *library.get("chdb_result_elapsed")?,
                rows_read: *library.get("chdb_result_storage_rows_read")?,
                bytes_read: *library.get("chdb_result_storage_bytes_read")?,
            })
        }
    }

    /// Opens a connection. All connections of one process must name the same `--path`.
    pub fn connect(&'static self, arguments: &[String]) -> Result<Connection, String> {
        let words = ["clickhouse"].into_iter().chain(arguments.iter().map(String::as_str));
        let words: Result<Vec<_>, _> = words.map(CString::new).collect();
        let words = words.map_err(|why| why.to_string())?;
        let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: the pointers are to strings that end in NUL and outlive the call.
        let handle = unsafe { (self.connect)(pointers.len() as c_int, pointers.as_ptr()) };
        if handle.is_null() {
            return Err("ClickHouse did not accept its configuration or its data folder".into());
        }
        Ok(Connection { library: self, handle })
    }
}

/// After a statement fails, the next may return that one's rows: drop the connection.
pub struct Connection {
    library: &'static Library,
    handle: *mut Handle,
}

// SAFETY: a connection is not tied to a thread, and `&mut self` keeps its uses apart.
unsafe impl Send for Connection {}

impl Connection {
    /// The whole result is held in memory.
    pub fn query(&mut self, sql: &[u8], format: &str) -> Result<Output, String> {
        self.call(self.library.query, sql, format)
    }

    /// Keeps a query running, and idle, while `work` is done.
    pub fn while_running<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, String> {
        let stream = self.call(self.library.stream, b"SELECT 1", "TabSeparated")?;
        let done = work();
        // SAFETY: the stream is this connection's, and both are alive.
        unsafe { (self.library.cancel)(*self.handle, stream.handle) };
        Ok(done)
    }

    fn call(&mut self, function: Query, sql: &[u8], format: &str) -> Result<Output, String> {
        // SAFETY: the connection is open, and each pointer goes with its length.
        let handle = unsafe {
            function(
                *self.handle,
                sql.as_ptr().cast(),
                sql.len(),
                format.as_ptr().cast(),
                format.len(),
            )
        };
        if handle.is_null() {
            return Err("Code: 1001. DB::Exception: libchdb returned no result".into());
        }
        let output = Output { library: self.library, handle };
        // SAFETY: the result is alive, and owns the message, which ends in NUL.
        let error = unsafe { (self.library.error)(handle).as_ref().map(|at| CStr::from_ptr(at)) };
        match error.filter(|message| !message.is_empty()) {
            Some(message) => Err(message.to_string_lossy().into_owned()),
            None => Ok(output),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: it is open, and is not used again.
        unsafe { (self.library.close)(self.handle) }
    }
}

/// The result of a statement that succeeded.
pub struct Output {
    library: &'static Library,
    handle: Handle,
}

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub elapsed: Duration,
    /// The wheel of 24.8 tells neither rows nor bytes.
    pub rows_read: Option<u64>,
    pub bytes_read: Option<u64>,
}

impl Output {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the result is alive, and owns that many bytes for as long as it is.
        unsafe {
            match (self.library.length)(self.handle) {
                0 => &[],
                length => std::slice::from_raw_parts((self.library.buffer)(self.handle), length),
            }
        }
    }

    pub fn summary(&self) -> Summary {
        let Output { library, handle } = *self;
        // SAFETY: the result is alive.
        unsafe {
            Summary {
                elapsed: Duration::try_from_secs_f64((library.elapsed)(handle)).unwrap_or_default(),
                rows_read: Some((library.rows_read)(handle)),
                bytes_read: Some((library.bytes_read)(handle)),
            }
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // SAFETY: it is alive, and is not used again.
        unsafe { (self.library.destroy)(self.handle) }
    }
}

/// Ends the process without the library's destructors, which crash or hang beside its threads.
pub fn exit(code: i32) -> ! {
    _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(code) }
}

/// Takes standard input away from the library, which reads it as the data of any INSERT.
pub(super) fn take_stdin() -> std::io::Result<std::fs::File> {
    use std::os::fd::{AsFd, AsRawFd};
    let input = std::io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = std::fs::File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and descriptor 0 stays so.
    match unsafe { libc::dup2(nothing.as_raw_fd(), 0) } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(input.into()),
    }
}

/// Makes a named pipe. rustix has no such function on macOS.
pub(super) fn make_fifo(path: &Path) -> std::io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the string ends in NUL and outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(()),
    }
}
