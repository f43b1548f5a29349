//! A program of its own, which `server.rs` compiles: `listener LIBCHDB ARGUMENT…` runs libchdb as
//! `clickhouse local ARGUMENT…`. Only this entry point of the library accepts `SYSTEM START LISTEN`.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::{env, mem};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn _exit(code: c_int) -> !;
}

const RTLD_NOW: c_int = 2;

type QueryCmdline = unsafe extern "C" fn(c_int, *const *const c_char) -> *mut c_void;

pub fn main() {
    let words: Vec<_> = env::args().skip(1).map(|word| CString::new(word).unwrap()).collect();
    let mut pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    let path = mem::replace(&mut pointers[0], c"clickhouse".as_ptr());
    // SAFETY: the strings end in NUL and outlive the calls, and the type is that of chdb.h.
    unsafe {
        let library = dlopen(path, RTLD_NOW);
        assert!(!library.is_null(), "cannot load {:?}", words[0]);
        let function = dlsym(library, c"chdb_query_cmdline".as_ptr());
        assert!(!function.is_null(), "{:?} is no libchdb", words[0]);
        let query = mem::transmute::<*mut c_void, QueryCmdline>(function);
        query(pointers.len() as c_int, pointers.as_ptr());
        // The library's destructors crash or hang beside its threads.
        _exit(0)
    }
}
